#include "runtime/array_arguments.hpp"

#include <bit>

#include "code/spelling.hpp"

namespace kiln::detail {

bool pointees_agree(const Type& given, const Type& wanted) {
  if (given.kind == wanted.kind && given.size == wanted.size && given.kind < TypeKind::structure) {
    return true;
  }
  if (given.kind == TypeKind::none || wanted.kind == TypeKind::none) {
    return true;
  }
  const bool named = !given.name.empty() && !wanted.name.empty() && !may_be_alias(wanted.name);
  const bool names_agree =
      !named || same_unqualified_name(given.name, wanted.name) ||
      (complex_size(given) != 0 && complex_size(given) == complex_size(wanted));
  if (wanted.kind == TypeKind::unknown) {  // A symbol does not tell a class from an enumeration.
    const bool is_class = !wanted.name.empty() && !may_be_alias(wanted.name);
    return names_agree && !(is_class && given.kind == TypeKind::floating);
  }
  const bool sizes_agree = given.size == wanted.size || given.size == 0 || wanted.size == 0;
  return given.kind == wanted.kind && sizes_agree && names_agree;
}

std::size_t view_rank(const Parameter& parameter) {
  return parameter.type.name.starts_with(strided_view_prefix) &&
                 parameter.type.kind != TypeKind::pointer
             ? parameter.type.size / 16
             : 0;
}

void* pack_view(const AnyArrayView& array, const Parameter& parameter, PackedViews& room) {
  if (array.rank() != view_rank(parameter) || !pointees_agree(array.element(), parameter.pointee) ||
      (array.is_read_only() && !parameter.read_only)) {
    return nullptr;
  }
  auto& words = room.emplace_front();
  words[0] = std::bit_cast<std::int64_t>(array.address());
  std::ranges::copy(array.strides(), std::ranges::copy(array.shape(), &words[1]).out);
  return words.data();
}

}  // namespace kiln::detail
