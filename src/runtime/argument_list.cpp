#include "kiln/argument_list.hpp"

#include <bit>

#include "runtime/argument_forms.hpp"
#include "support/fail.hpp"

namespace kiln {

using namespace detail;

namespace {

bool has_possible_size(const Type& type) {
  switch (type.kind) {
    case TypeKind::unknown:
    case TypeKind::structure: return type.size > 0;
    case TypeKind::signed_integer:
    case TypeKind::unsigned_integer: return std::has_single_bit(type.size) && type.size <= 16;
    case TypeKind::floating: return type.size == 2 || type.size == 4 || type.size == 8;
    case TypeKind::bfloat: return type.size == 2;
    case TypeKind::boolean: return type.size == 1;
    case TypeKind::pointer: return type.size == sizeof(void*);
    default: return false;
  }
}

}  // namespace

ArgumentList& ArgumentList::add_value(const void* value, const Type& type) {
  if (value == nullptr || !has_possible_size(type)) {
    fail("argument {} cannot be {} of {} bytes{}", size() + 1, to_string(type), type.size,
         value == nullptr ? " at a null address" : "");
  }
  return append({Argument::Form::object, &type, {.address = value}});
}

ArgumentList& ArgumentList::add_array(const void* address, const Type& element, bool read_only) {
  return append({read_only ? Argument::Form::const_pointer : Argument::Form::pointer,
                 &element,
                 {.address = address}});
}

ArgumentList& ArgumentList::append(const Argument& argument) {
  Entry entry{argument, *argument.type, {}, {}};
  if (argument.form == Argument::Form::object || argument.form == Argument::Form::numbers) {
    entry.object.assign(static_cast<const char*>(argument.value.address), size_of_value(argument));
  } else if (argument.form == Argument::Form::array) {
    entry.array =
        std::make_shared<AnyArrayView>(*static_cast<const AnyArrayView*>(argument.value.address));
  }
  state_.push_back(std::move(entry));
  return *this;
}

}  // namespace kiln
