#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/program.hpp"

// Stand-ins replace the headers that nvcc gets from the host's compiler and library, and NVRTC
// lacks. Their text is in kernels/std/.
namespace kiln::detail {

/// The start of the names by which the stand-ins include each other.
inline constexpr std::string_view stand_in_prefix = "__kiln/";

/// Every stand-in, by each name that it answers to.
const Headers& stand_ins();

/// What one file of kernels/std/ declares.
struct StandIn {
  std::string_view name;
  bool is_implicit = false;  ///< Whether nvcc includes the real header unasked.
  bool is_costly = false;    ///< Whether it reads libcu++, which takes most of a second.
  std::set<std::string_view> macros{};
  std::set<std::string_view> types{};  ///< In the global namespace.
  std::set<std::string_view> in_std{};

  bool declares_in_std(std::string_view word) const;
  /// The line that includes it.
  std::string inclusion() const;
};

/// The stand-ins whose declarations have been indexed. The implicit ones come first.
const std::vector<StandIn>& declaring_stand_ins();

/// The `#define` lines of what the host compiler predefines.
std::string_view platform_definitions();

/// Whether it is a header of the C++ library, any of which may include any other.
bool is_cpp_header(std::string_view name);
/// Whether it is one of Thrust's containers or algorithms, which launch kernels from the host.
bool is_thrust_algorithm_header(std::string_view name);

/// Whether the toolkit's headers must not see this macro, so that the prelude defines "__KILN" +
/// it.
bool is_renamed_macro(std::string_view word);

}  // namespace kiln::detail
