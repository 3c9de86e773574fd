#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/type_traits>

namespace std {
// clang-format off
__KILN_USE(integral_constant) __KILN_USE(true_type) __KILN_USE(false_type) __KILN_USE(bool_constant)
__KILN_USE(void_t) __KILN_USE(declval)
__KILN_USE_V(is_void) __KILN_USE_V(is_null_pointer) __KILN_USE_V(is_integral)
__KILN_USE_V(is_floating_point) __KILN_USE_V(is_array) __KILN_USE_V(is_enum) __KILN_USE_V(is_union)
__KILN_USE_V(is_class) __KILN_USE_V(is_function) __KILN_USE_V(is_pointer)
__KILN_USE_V(is_lvalue_reference) __KILN_USE_V(is_rvalue_reference)
__KILN_USE_V(is_member_object_pointer) __KILN_USE_V(is_member_function_pointer)
__KILN_USE_V(is_fundamental) __KILN_USE_V(is_arithmetic) __KILN_USE_V(is_scalar)
__KILN_USE_V(is_object) __KILN_USE_V(is_compound) __KILN_USE_V(is_reference)
__KILN_USE_V(is_member_pointer) __KILN_USE_V(is_const) __KILN_USE_V(is_volatile)
__KILN_USE_V(is_trivial) __KILN_USE_V(is_trivially_copyable) __KILN_USE_V(is_standard_layout)
__KILN_USE_V(is_pod) __KILN_USE_V(is_empty) __KILN_USE_V(is_polymorphic) __KILN_USE_V(is_abstract)
__KILN_USE_V(is_final) __KILN_USE_V(is_signed) __KILN_USE_V(is_unsigned)
__KILN_USE_V(is_constructible) __KILN_USE_V(is_trivially_constructible)
__KILN_USE_V(is_nothrow_constructible) __KILN_USE_V(is_default_constructible)
__KILN_USE_V(is_trivially_default_constructible) __KILN_USE_V(is_nothrow_default_constructible)
__KILN_USE_V(is_copy_constructible) __KILN_USE_V(is_trivially_copy_constructible)
__KILN_USE_V(is_nothrow_copy_constructible) __KILN_USE_V(is_move_constructible)
__KILN_USE_V(is_trivially_move_constructible) __KILN_USE_V(is_nothrow_move_constructible)
__KILN_USE_V(is_assignable) __KILN_USE_V(is_trivially_assignable)
__KILN_USE_V(is_nothrow_assignable) __KILN_USE_V(is_copy_assignable)
__KILN_USE_V(is_trivially_copy_assignable) __KILN_USE_V(is_nothrow_copy_assignable)
__KILN_USE_V(is_move_assignable) __KILN_USE_V(is_trivially_move_assignable)
__KILN_USE_V(is_nothrow_move_assignable) __KILN_USE_V(is_destructible)
__KILN_USE_V(is_trivially_destructible) __KILN_USE_V(is_nothrow_destructible)
__KILN_USE_V(has_virtual_destructor) __KILN_USE_V(alignment_of) __KILN_USE_V(rank)
__KILN_USE_V(extent) __KILN_USE_V(is_same) __KILN_USE_V(is_base_of) __KILN_USE_V(is_convertible)
__KILN_USE_V(conjunction) __KILN_USE_V(disjunction) __KILN_USE_V(negation)
__KILN_USE_T(remove_cv) __KILN_USE_T(remove_const) __KILN_USE_T(remove_volatile)
__KILN_USE_T(add_cv) __KILN_USE_T(add_const) __KILN_USE_T(add_volatile)
__KILN_USE_T(remove_reference) __KILN_USE_T(add_lvalue_reference) __KILN_USE_T(add_rvalue_reference)
__KILN_USE_T(remove_pointer) __KILN_USE_T(add_pointer) __KILN_USE_T(make_signed)
__KILN_USE_T(make_unsigned) __KILN_USE_T(remove_extent) __KILN_USE_T(remove_all_extents)
__KILN_USE_T(aligned_storage) __KILN_USE_T(decay) __KILN_USE_T(enable_if) __KILN_USE_T(conditional)
__KILN_USE_T(common_type) __KILN_USE_T(underlying_type)
#if __cplusplus >= 201703L
__KILN_USE_V(is_aggregate) __KILN_USE_V(is_swappable) __KILN_USE_V(is_nothrow_swappable)
__KILN_USE_V(is_invocable) __KILN_USE_V(is_invocable_r) __KILN_USE_V(is_nothrow_invocable)
__KILN_USE_V(has_unique_object_representations)
__KILN_USE_T(invoke_result)
#endif
#if __cplusplus < 202002L
__KILN_USE(result_of)
#else
__KILN_USE_V(is_bounded_array) __KILN_USE_V(is_unbounded_array)
__KILN_USE_T(remove_cvref) __KILN_USE_T(type_identity) __KILN_USE_T(common_reference)
__KILN_USE(is_constant_evaluated)
#endif
// clang-format on
}  // namespace std
