#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/kernel_info.hpp"

// Works out the kinds and sizes of types from the way that the demangler spells them.
namespace kiln::detail {

inline constexpr std::string_view strided_view_prefix = "kiln::StridedView<";

/// Classes and enumerations come back as `TypeKind::unknown`, with their names.
Parameter parameter_from_spelling(std::string_view spelling);

/// Gives a kind to the 16-bit floating types, which C++ sees as classes.
Type with_library_kind(Type type);

/// Whether a name such as "Traits<float>::type" may be an alias that a template left unresolved.
bool may_be_alias(std::string_view name);

/// Whether two names are equal but for namespaces, qualifiers, and `long` for `long long`.
bool same_unqualified_name(std::string_view left, std::string_view right) noexcept;

/// The size of a complex number under any of its names, or 0 for another type.
std::size_t complex_size(const Type& type) noexcept;

/// A kernel from its symbol, and from what its code shows of each parameter.
KernelInfo describe_kernel(std::string lowered_name, const std::vector<Type>& revealed);

}  // namespace kiln::detail
