#include <algorithm>

#include "kiln/tune.hpp"
#include "support/fail.hpp"

namespace kiln {
namespace {

const Variant::Value& value_of(const Variant& variant, std::string_view name) {
  const auto found = std::ranges::find(
      variant.values, name, [](const auto& each) { return std::string_view{each.first}; });
  if (found == variant.values.end()) {
    detail::fail("the variant {} has no {}", to_string(variant), name);
  }
  return found->second;
}

std::string spell(const Variant::Value& value) {
  return std::visit([](const auto& each) { return fmt::format("{}", each); }, value);
}

}  // namespace

std::int64_t Variant::operator[](std::string_view name) const {
  const auto* const number = std::get_if<std::int64_t>(&value_of(*this, name));
  if (number == nullptr) {
    detail::fail("{} is \"{}\", and no number; ask for its text", name, text(name));
  }
  return *number;
}

std::string Variant::text(std::string_view name) const { return spell(value_of(*this, name)); }

std::string to_string(const Variant& variant) {
  std::string text;
  for (const auto& [name, value] : variant.values) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, spell(value));
  }
  return text;
}

}  // namespace kiln
