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

/// What kernels are given in place of the very type: the same numbers under another name, or as the
/// lanes of vectors; and addresses as integers.
ArrayFault find_element_fault(const Type& given, std::size_t count, const Type& wanted) {
  if (is_untyped(given) || is_same_pointee(given, wanted)) {
    return ArrayFault::none;
  }
  if (wanted.kind == TypeKind::pointer) {
    const bool is_integer =
        given.kind == TypeKind::signed_integer || given.kind == TypeKind::unsigned_integer;
    return is_integer && given.size == sizeof(void*) ? ArrayFault::none : ArrayFault::elements;
  }
  const auto from = number_type(given);
  const auto to = number_type(wanted);
  if (from && !to && given.name == from->format.name && !given.name.empty()) {
    // To NumPy these are records, which go to any struct of their size.
    return is_same_pointee({given.kind, given.size}, wanted) ? ArrayFault::none
                                                             : ArrayFault::elements;
  }
  if (!from || !to || from->format != to->format || from->is_complex || to->is_complex ||
      (from->lanes != 1 && from->lanes != to->lanes)) {
    return ArrayFault::elements;
  }
  return count == Argument::unknown || count * from->lanes % to->lanes == 0
             ? ArrayFault::none
             : ArrayFault::partial_vector;
}

/// Whether its elements fill a run of memory that starts at its address, in any order of axes.
bool is_dense(const AnyArrayView& array) {
  return array.empty() || (span_of(array).first == 0 && !may_overlap_itself(array) &&
                           static_cast<std::size_t>(span_of(array).last) + 1 == array.size());
}

ArrayFault find_memory_fault(const Argument& argument, const Parameter& parameter) {
  if (argument.form == Argument::Form::const_pointer && !parameter.read_only) {
    return ArrayFault::read_only;
  }
  const auto address = std::bit_cast<std::uintptr_t>(argument.value.address);
  if (argument.count == 0 || is_bare_address(argument)) {
    return ArrayFault::none;
  }
  if (address == 0 && argument.count != Argument::unknown) {
    return ArrayFault::no_memory;
  }
  return address % pointee_alignment(parameter) != 0 ? ArrayFault::misaligned : ArrayFault::none;
}

ArrayFault find_pointer_fault(const Argument& argument, const Parameter& parameter) {
  const ArrayFault fault =
      argument.is_reinterpreted
          ? ArrayFault::none
          : find_element_fault(*argument.type, argument.count, parameter.pointee);
  return fault != ArrayFault::none ? fault : find_memory_fault(argument, parameter);
}

/// The strides count the array's own elements, so those must have the size of the view's.
bool suits_view(const Type& given, const Type& wanted) {
  return is_same_pointee(given, wanted) ||
         (given.size == wanted.size &&
          find_element_fault(given, Argument::unknown, wanted) == ArrayFault::none);
}

}  // namespace

ArrayFault find_fault(const Argument& argument, const Parameter& parameter) {
  if (argument.form != Argument::Form::array) {
    return find_pointer_fault(argument, parameter);
  }
  const AnyArrayView& array = array_of(argument);
  Argument pointer = argument;
  pointer.form = array.is_read_only() ? Argument::Form::const_pointer : Argument::Form::pointer;
  pointer.value.address = array.address();
  pointer.count = array.size();
  if (const std::size_t rank = view_rank(parameter); rank > 0) {
    return array.rank() != rank ? ArrayFault::rank
           : !suits_view(array.element(), parameter.pointee)
               ? ArrayFault::elements
               : find_memory_fault(pointer, parameter);
  }
  return (argument.is_reinterpreted ? is_dense(array) : array.is_contiguous())
             ? find_pointer_fault(pointer, parameter)
             : ArrayFault::not_dense;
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

void* pack_view(const AnyArrayView& array, PackedViews& room) {
  auto& words = room.emplace_front();
  words[0] = std::bit_cast<std::int64_t>(array.address());
  std::ranges::copy(array.strides(), std::ranges::copy(array.shape(), &words[1]).out);
  return words.data();
}

}  // namespace kiln::detail
