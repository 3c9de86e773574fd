#include "runtime/argument_errors.hpp"

#include <bit>

#include "runtime/argument_forms.hpp"
#include "runtime/array_arguments.hpp"
#include "runtime/number_types.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::string with_article(const std::string& noun) {
  return (contains("aeioAEIO8", noun.substr(0, 1)) ? "an " : "a ") + noun;
}

std::string describe_array(const Argument& argument, bool is_read_only) {
  const bool is_bare = argument.form != Argument::Form::array && is_bare_address(argument);
  const std::string array = argument.type->kind != TypeKind::none
                                ? to_string(*argument.type) + " array"
                            : is_bare ? "void pointer"
                                      : "byte array";
  return with_article(is_read_only ? "read-only " + array : array);
}

std::string describe(const Argument& argument) {
  using enum Argument::Form;
  const std::string type = to_string(*argument.type);
  switch (argument.form) {
    case signed_integer: return fmt::format("the {} {}", type, argument.value.signed_integer);
    case unsigned_integer: return fmt::format("the {} {}", type, argument.value.unsigned_integer);
    case floating: return fmt::format("the {} {:g}", type, argument.value.floating);
    case numbers: return fmt::format("{} {} numbers", argument.count, type);
    case object:
      return argument.type->name.empty()
                 ? with_article(type)
                 : fmt::format("{} of {} bytes", with_article(type), argument.type->size);
    case array: return describe_array(argument, array_of(argument).is_read_only());
    default: return describe_array(argument, argument.form == const_pointer);
  }
}

std::string explain_array(const Argument& argument, const Parameter& parameter) {
  const bool is_array = argument.form == Argument::Form::array;
  const std::size_t alignment = pointee_alignment(parameter);
  const auto address = std::bit_cast<std::uintptr_t>(is_array ? array_of(argument).address()
                                                              : argument.value.address);
  constexpr std::string_view hint = "kiln's reinterpret(array) passes its memory as it is";
  switch (find_mismatch(argument, parameter)) {
    case ArrayMismatch::elements:
      if (view_rank(parameter) > 0) {
        return "";
      }
      if (argument.type->kind == TypeKind::structure &&
          parameter.pointee.kind == TypeKind::structure) {
        return fmt::format(
            "; their elements have {} and {} bytes, and must agree in name and size; {}",
            argument.type->size, parameter.pointee.size, hint);
      }
      return fmt::format("; {}", hint);
    case ArrayMismatch::partial_vector:
      return fmt::format("; its {} numbers are no whole count of {}; {}",
                         is_array ? array_of(argument).size() : argument.count,
                         to_string(parameter.pointee), hint);
    case ArrayMismatch::no_memory: return "; it has elements, but no memory";
    case ArrayMismatch::misaligned:
      return fmt::format(", which must be aligned to {} bytes; the array starts {} past that",
                         alignment, address % alignment);
    case ArrayMismatch::not_dense:
      return argument.is_reinterpreted
                 ? "; even with reinterpret, its elements must fill a run of memory from its "
                   "address on"
                 : "; a pointer takes only a contiguous array in C order, so copy it, or declare a "
                   "kiln::StridedView from <kiln/strided_view.cuh>; kiln's reinterpret(array) "
                   "passes a "
                   "dense one in any order of axes";
    default: return "";
  }
}

std::string explain(const Argument& argument, const Parameter& parameter) {
  const Type& type = parameter.type;
  const bool is_array = argument.form == Argument::Form::array;
  if (view_rank(parameter) > 0) {
    return is_array ? explain_array(argument, parameter) : ", which takes an array with its shape";
  }
  if (type.kind == TypeKind::pointer && !is_array && !is_pointer(argument)) {
    return is_integer(argument) ? "; cast an address to a pointer or a CUdeviceptr" : "";
  }
  if (type.kind == TypeKind::pointer ||
      (is_array && find_mismatch(argument, parameter) == ArrayMismatch::not_dense)) {
    return explain_array(argument, parameter);
  }
  if (type.kind == TypeKind::unknown) {
    return fmt::format("; the code shows only that it has {} bytes, so pass that very type",
                       type.size);
  }
  if (const auto vector = number_type(type);
      vector && vector->lanes > 1 && vector->format.name.empty()) {
    return fmt::format(", of {} bytes: {} {} numbers", type.size, vector->lanes,
                       to_string(Type{vector->format.kind, vector->format.size}));
  }
  if (type.kind == TypeKind::structure) {
    return fmt::format(", of {} bytes", type.size);
  }
  if (is_integer(argument)) {
    const IntegerRange range = range_of(type.kind, type.size);
    return fmt::format(", which holds {} to {}", range.least, range.most);
  }
  return argument.form == Argument::Form::floating ? "; round it to an integer first" : "";
}

}  // namespace

void fail_argument(const KernelInfo& kernel, std::size_t index, const Argument& argument) {
  const Parameter& parameter = kernel.signature.parameters[index];
  const bool shows_shape = argument.form == Argument::Form::array &&
                           (view_rank(parameter) > 0 || !array_of(argument).is_contiguous());
  const std::string shape = shows_shape ? fmt::format(" of shape {} and strides {}",
                                                      to_string(array_of(argument).shape()),
                                                      to_string(array_of(argument).strides()))
                                        : "";
  fail("{}: argument {} is {}{}, but the parameter is {}{}{}{}", to_string(kernel), index + 1,
       describe(argument), shape, to_string(parameter.type), parameter.name.empty() ? "" : " ",
       parameter.name, explain(argument, parameter));
}

void fail_count(const KernelInfo& kernel, std::size_t given) {
  const std::vector<Parameter>& parameters = kernel.signature.parameters;
  std::string missing;
  if (given < parameters.size()) {
    missing = fmt::format("; the first one missing is {} {}", to_string(parameters[given].type),
                          parameters[given].name);
  }
  fail("{}: it takes {} argument{}, but was given {}{}", to_string(kernel), parameters.size(),
       parameters.size() == 1 ? "" : "s", given, trim(missing));
}

void fail_conversion(const Argument& argument, const Type& type) {
  fail("{} cannot be stored as {}{}", describe(argument), to_string(type),
       explain(argument, {.type = type}));
}

}  // namespace kiln::detail
