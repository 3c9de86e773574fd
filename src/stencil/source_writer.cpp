#include "stencil/source_writer.hpp"

#include <algorithm>
#include <bit>

#include "embedded_kernels.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::string_view name_of(Boundary boundary) {
  return std::to_array<std::string_view>(
             {"ghost", "reflect", "mirror", "nearest", "wrap", "constant"})
      .at(static_cast<std::size_t>(boundary));
}

/// A file's name is the only text that was never parsed, so little of it is let through.
std::string harmless(std::string_view path) {
  std::string name{path.substr(path.rfind('/') + 1)};
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || (!is_word(c) && !contains(".- ", {&c, 1})); }, '_');
  return name;
}

}  // namespace

std::string element_name(const Plan::Field& field) {
  if (field.kind == TypeKind::floating || field.kind == TypeKind::boolean) {
    return field.kind == TypeKind::floating ? "Real" : "bool";
  }
  const auto names = std::to_array<std::string_view>({"char", "short", "int", "long long"});
  return fmt::format("{} {}", field.kind == TypeKind::signed_integer ? "signed" : "unsigned",
                     names.at(static_cast<std::size_t>(std::countr_zero(field.size))));
}

SourceWriter::SourceWriter(const Analysis& analysis, const Plan& plan,
                           const std::vector<std::string>& blocks) {
  const char* const real = plan.is_double ? "double" : "float";
  (*this)("// Made by Kiln from {}, for {} arrays. Its building blocks come first, and the",
          harmless(analysis.file), real);
  (*this)("// stencil itself last.");
  for (const std::string& block : blocks) {
    (*this)("\n{}", trim(embedded_kernels().at(block + ".cuh")));
  }
  (*this)("\n// The stencil.\n\nusing Real = {};", real);
}

void SourceWriter::declare_axis(std::size_t axis, const Plan& plan, std::pair<int, int> reach,
                                const AxisBoundary& rule) {
  const auto along = [&](Dim3 size) { return std::array{size.x, size.y, size.z}[axis]; };
  (*this)("using Axis{} = Axis<{}, {}, {}, {}, Boundary::{}, Boundary::{}, {}>;", "XYZ"[axis],
          along(plan.tiling.cells), along(plan.tiling.threads), reach.first, reach.second,
          name_of(rule.low), name_of(rule.high), plan.axes[axis]);
}

}  // namespace kiln::detail
