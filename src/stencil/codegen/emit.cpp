#include "stencil/codegen/emit.hpp"

#include <algorithm>

#include "embedded_kernels.hpp"
#include "stencil/codegen/source_writer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// A file's name is the only text that was never parsed, so little of it is let through.
std::string harmless(std::string_view path) {
  std::string name{path.substr(path.rfind('/') + 1)};
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || (!is_word(c) && !contains(".- ", {&c, 1})); }, '_');
  return name;
}

}  // namespace

std::string finish_name(const std::string& sweep) { return replace_all(sweep, "sweep", "finish"); }

std::vector<KernelCode> emit_groups(const Schedule& schedule) {
  std::vector<KernelCode> kernels;
  for (const Group& group : schedule.groups) {
    const std::string name = kernel_name(schedule, kernels.size());
    kernels.push_back(group.march          ? emit_march({*group.march, schedule.plan}, name)
                      : group.is_at_points ? emit_points(group, name)
                                           : emit_sweep(group, name));
  }
  return kernels;
}

std::string assemble_source(const ir::Program& program, std::span<const KernelCode> kernels) {
  const char* const real = program.is_double ? "double" : "float";
  SourceWriter line;
  line("// Made by Kiln from {}, for {} arrays. Its building blocks come first, and the",
       harmless(program.file), real);
  line("// stencil itself last.");
  std::set<std::string> included;
  for (const KernelCode& kernel : kernels) {
    for (const std::string& header : kernel.headers) {
      if (included.insert(header).second) {
        line("\n{}", trim(embedded_kernels().at(header + ".cuh")));
      }
    }
  }
  line("\n// The stencil.\n\nusing Real = {};", real);
  for (const KernelCode& kernel : kernels) {
    kernels.size() == 1
        ? line("{}", trim(kernel.text))
        : line("\nnamespace for_{0} {{\n\n{1}\n}}  // namespace for_{0}", kernel.name, kernel.text);
  }
  return line.take();
}

std::string whole_source(const ir::Program& program, std::size_t batch_rank,
                         std::vector<KernelCode> kernels) {
  for (std::size_t points = 0; points < program.points.size(); ++points) {
    kernels.push_back(emit_order(program, points, batch_rank));
  }
  return assemble_source(program, kernels);
}

std::string pass_source(const MarchShape& shape) {
  return assemble_source(shape.fusion.program, std::array{emit_march(shape, "pass")});
}

}  // namespace kiln::detail
