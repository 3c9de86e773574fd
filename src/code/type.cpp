#include "kiln/type.hpp"

#include <fmt/core.h>

#include "code/demangle.hpp"
#include "code/spelling.hpp"
#include "kiln/kernel_info.hpp"
#include "kiln/signature.hpp"
#include "support/text.hpp"

namespace kiln {

std::string detail::pointee_name(const std::type_info& pointer) {
  const char* const mangled = pointer.name();
  // GCC marks a type of internal linkage with '*'. Then comes the pointer's 'P'.
  return with_leading_const(demangle_type(mangled + (mangled[0] == '*' ? 2 : 1)));
}

Type detail::named_type(TypeKind kind, std::size_t size, const std::type_info& pointer) {
  return with_library_kind({kind, size, pointee_name(pointer)});
}

bool detail::is_complex(const Type& type) noexcept { return complex_size(type) != 0; }

std::string to_string(const Type& type) {
  if (!type.name.empty()) {
    return type.name;
  }
  const std::size_t bits = 8 * type.size;
  switch (type.kind) {
    case TypeKind::none: return "void";
    case TypeKind::boolean: return "bool";
    case TypeKind::signed_integer: return fmt::format("int{}", bits);
    case TypeKind::unsigned_integer: return fmt::format("uint{}", bits);
    case TypeKind::floating: return fmt::format("float{}", bits);
    case TypeKind::bfloat: return fmt::format("bfloat{}", bits);
    case TypeKind::structure: return fmt::format("{}-byte struct", type.size);
    case TypeKind::pointer: return "pointer";
    case TypeKind::integer_or_pointer:
      return fmt::format("{}-bit integer{}", bits, type.size == sizeof(void*) ? " or pointer" : "");
    case TypeKind::unknown: break;
  }
  return fmt::format("{}-byte value", type.size);
}

std::string to_string(const Signature& signature) {
  std::vector<std::string> types;
  types.reserve(signature.parameters.size());
  for (const Parameter& parameter : signature.parameters) {
    types.push_back(to_string(parameter.type));
  }
  return "(" + detail::join(types, ", ") + ")";
}

std::string to_string(const KernelInfo& kernel) {
  return kernel.name + to_string(kernel.signature);
}

}  // namespace kiln
