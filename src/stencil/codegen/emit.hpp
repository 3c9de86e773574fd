#pragma once

#include <string>

#include "stencil/schedule/tables.hpp"

// Writes the CUDA source of a stencil's kernels. Each takes one struct, which arguments.hpp lays
// out.
namespace kiln::detail {

/// The code of one kernel, and the files of kernels/ that it needs.
struct KernelCode {
  std::string name;
  std::vector<std::string> headers;
  std::string text;
};

/// A sweep with reductions is followed by a second kernel, which combines what its blocks have
/// left.
inline constexpr int finish_threads = 512;
std::string finish_name(const std::string& sweep);

KernelCode emit_sweep(const Group& group, const std::string& name);
KernelCode emit_march(const MarchShape& shape, const std::string& name);
KernelCode emit_points(const Group& group, const std::string& name);
std::vector<KernelCode> emit_groups(const Schedule& schedule);

inline constexpr int point_threads = 128;
/// The kernel that sorts one of the sets of points of `program`.
KernelCode emit_order(const ir::Program& program, std::size_t points, std::size_t batch_rank);
/// The kernels that fill a pass's tables, then those that drain them, and then `totals` if there is
/// one.
std::vector<KernelCode> emit_tables(const TablePlan& plan);

/// A source that compiles on its own, with the kernels of `program`.
std::string assemble_source(const ir::Program& program, std::span<const KernelCode> kernels);
/// The source that users are shown: `kernels`, and those that sort the program's points.
std::string whole_source(const ir::Program& program, std::size_t batch_rank,
                         std::vector<KernelCode> kernels);
/// The source of a time loop's kernel `pass`.
std::string pass_source(const MarchShape& shape);

}  // namespace kiln::detail
