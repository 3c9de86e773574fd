#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <string_view>

#include "kiln/detail/export.hpp"

#define KILN_VERSION_MAJOR 0
#define KILN_VERSION_MINOR 2
#define KILN_VERSION_PATCH 0

namespace kiln {

/// The version of the library that is loaded, as "major.minor.patch".
KILN_API std::string_view version() noexcept;

}  // namespace kiln

#endif
