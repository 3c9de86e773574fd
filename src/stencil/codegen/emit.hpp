#pragma once

#include <string>

#include "stencil/schedule/schedule.hpp"

// Each kernel takes one struct, which arguments.hpp lays out.
namespace kiln::detail {

/// The code of one kernel, and the files of kernels/ that it needs.
struct KernelCode {
  std::string name;
  std::vector<std::string> blocks;
  std::string text;
};

/// A sweep with reductions is followed by a second kernel, which combines what its blocks have
/// left.
inline constexpr int finish_threads = 512;
std::string finish_name(const std::string& sweep);

KernelCode emit_sweep(const Group& group, const std::string& name);
KernelCode emit_march(const MarchShape& shape, const std::string& name);
std::vector<KernelCode> emit_groups(const Schedule& schedule);

/// A source that compiles on its own, with the kernels of `program`.
std::string assemble_source(const ir::Program& program, std::span<const KernelCode> kernels);
/// That of a time loop's kernel `pass`.
std::string pass_source(const MarchShape& shape);

}  // namespace kiln::detail
