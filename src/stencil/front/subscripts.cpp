#include "stencil/front/subscripts.hpp"

#include <algorithm>

namespace kiln::detail {

void Subscripts::check_component(std::size_t slot, std::optional<int> component, const Node& node) {
  ir::Field& field = program_.fields[slot];
  const auto [first, fresh] = first_lines_.try_emplace(slot, node.position.line);
  if (!fresh && component.has_value() != (field.components > 0)) {
    chain_.fail(node.position, "{} has {} component here but {} on line {}", field.name,
                component ? "a" : "no", component ? "none" : "one", first->second);
  }
  field.components = std::max(field.components, component.value_or(-1) + 1);
}

ir::Offset Subscripts::offset_of(const Node& node) {
  const std::size_t count = node.offsets.size();
  const auto [seen, fresh] = count > 0 ? offset_lines_.try_emplace(node.text, node.position.line)
                                       : std::pair{offset_lines_.end(), true};
  if (count > 0 && count != program_.rank) {
    const Node& first = *first_with_offsets(syntax_);
    chain_.fail(node.position, "{} has {} offset{} here but {}{} on line {}", node.text, count,
                count == 1 ? "" : "s", fresh ? first.text + " has " : "", program_.rank,
                fresh ? first.position.line : seen->second);
  }
  ir::Offset offset{};
  std::ranges::copy(node.offsets, offset.begin());
  return offset;
}

}  // namespace kiln::detail
