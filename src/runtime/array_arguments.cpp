#include "runtime/array_arguments.hpp"

#include <bit>

#include "code/spelling.hpp"
#include "runtime/argument_forms.hpp"
#include "runtime/number_types.hpp"
#include "runtime/overlap.hpp"

namespace kiln::detail {
namespace {

bool is_untyped(const Type& type) {
  return type.kind == TypeKind::none || type.name == "std::byte";
}

bool is_same_pointee(const Type& given, const Type& wanted) {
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

/// Checks an array's element type. Besides the exact type, it accepts the same numbers under
/// another name or as the lanes of vectors, and integers for an array of pointers.
ArrayMismatch find_element_mismatch(const Type& given, std::size_t count, const Type& wanted) {
  if (is_untyped(given) || is_same_pointee(given, wanted)) {
    return ArrayMismatch::none;
  }
  if (wanted.kind == TypeKind::pointer) {
    const bool is_integer =
        given.kind == TypeKind::signed_integer || given.kind == TypeKind::unsigned_integer;
    return is_integer && given.size == sizeof(void*) ? ArrayMismatch::none
                                                     : ArrayMismatch::elements;
  }
  const auto from = number_type(given);
  const auto to = number_type(wanted);
  if (from && !to && given.name == from->format.name && !given.name.empty()) {
    // To NumPy these are records, which go to any struct of their size.
    return is_same_pointee({given.kind, given.size}, wanted) ? ArrayMismatch::none
                                                             : ArrayMismatch::elements;
  }
  if (!from || !to || from->format != to->format || from->is_complex || to->is_complex ||
      (from->lanes != 1 && from->lanes != to->lanes)) {
    return ArrayMismatch::elements;
  }
  return count == Argument::unknown || count * from->lanes % to->lanes == 0
             ? ArrayMismatch::none
             : ArrayMismatch::partial_vector;
}

/// Whether the elements fill a run of memory that starts at the array's address, in any order of
/// axes.
bool is_dense(const AnyArrayView& array) {
  return array.empty() || (span_of(array).first == 0 && !may_overlap_itself(array) &&
                           static_cast<std::size_t>(span_of(array).last) + 1 == array.size());
}

ArrayMismatch find_memory_mismatch(const Argument& argument, const Parameter& parameter) {
  if (argument.form == Argument::Form::const_pointer && !parameter.read_only) {
    return ArrayMismatch::read_only;
  }
  const auto address = std::bit_cast<std::uintptr_t>(argument.value.address);
  if (argument.count == 0 || is_bare_address(argument)) {
    return ArrayMismatch::none;
  }
  if (address == 0 && argument.count != Argument::unknown) {
    return ArrayMismatch::no_memory;
  }
  return address % pointee_alignment(parameter) != 0 ? ArrayMismatch::misaligned
                                                     : ArrayMismatch::none;
}

ArrayMismatch find_pointer_mismatch(const Argument& argument, const Parameter& parameter) {
  const ArrayMismatch mismatch =
      argument.is_reinterpreted
          ? ArrayMismatch::none
          : find_element_mismatch(*argument.type, argument.count, parameter.pointee);
  return mismatch != ArrayMismatch::none ? mismatch : find_memory_mismatch(argument, parameter);
}

/// Whether a `StridedView` accepts the element type. Strides count elements, so the sizes must
/// agree.
bool suits_view(const Type& given, const Type& wanted) {
  return is_same_pointee(given, wanted) ||
         (given.size == wanted.size &&
          find_element_mismatch(given, Argument::unknown, wanted) == ArrayMismatch::none);
}

}  // namespace

ArrayMismatch find_mismatch(const Argument& argument, const Parameter& parameter) {
  if (argument.form != Argument::Form::array) {
    return find_pointer_mismatch(argument, parameter);
  }
  const AnyArrayView& array = array_of(argument);
  Argument pointer = argument;
  pointer.form = array.is_read_only() ? Argument::Form::const_pointer : Argument::Form::pointer;
  pointer.value.address = array.address();
  pointer.count = array.size();
  if (const std::size_t rank = view_rank(parameter); rank > 0) {
    return array.rank() != rank ? ArrayMismatch::rank
           : !suits_view(array.element(), parameter.pointee)
               ? ArrayMismatch::elements
               : find_memory_mismatch(pointer, parameter);
  }
  return (argument.is_reinterpreted ? is_dense(array) : array.is_contiguous())
             ? find_pointer_mismatch(pointer, parameter)
             : ArrayMismatch::not_dense;
}

std::size_t pointee_alignment(const Parameter& parameter) {
  if (parameter.pointee_alignment != 0) {
    return parameter.pointee_alignment;
  }
  if (parameter.pointee.kind == TypeKind::pointer) {
    return sizeof(void*);
  }
  const auto number = number_type(parameter.pointee);
  return number ? std::max<std::size_t>(number->alignment, 1) : 1;
}

std::size_t view_rank(const Parameter& parameter) {
  return parameter.type.name.starts_with(strided_view_prefix) &&
                 parameter.type.kind != TypeKind::pointer
             ? parameter.type.size / 16
             : 0;
}

void* pack_view(const AnyArrayView& array, PackedViews& storage) {
  auto& words = storage.emplace_front();
  words[0] = std::bit_cast<std::int64_t>(array.address());
  std::ranges::copy(array.strides(), std::ranges::copy(array.shape(), &words[1]).out);
  return words.data();
}

}  // namespace kiln::detail
