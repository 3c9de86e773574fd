#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/hash.hpp"

namespace kiln::detail {

/// One flag of a C++ compile. Raw flags are read into these once, so that no other code needs to
/// know how many ways there are to spell one.
struct Flag {
  enum class Kind : std::uint8_t {
    target,
    standard,
    define,
    undefine,
    include_path,
    system_include_path,  ///< Only nvcc has these.
    pre_include,
    no_source_include,  ///< Quoted includes are not looked for beside their includer.
    relocatable,
    lto,
    line_info,  ///< Also -G, which implies it.
    random_seed,
    default_device,
    int128,
    precompiled_header,
    nvrtc_setting,  ///< Configures NVRTC itself, and means nothing to nvcc.
    other,
  };

  Kind kind = Kind::other;
  std::string value{};  ///< As "N=4" of "-DN=4".
  std::string text{};   ///< The whole flag.

  static Flag parse(std::string_view text);
  bool operator==(const Flag&) const = default;
};

using Flags = std::vector<Flag>;

/// Parses a list of flags, in which a flag's value may be the next element.
Flags parse_flags(const std::vector<std::string>& texts);
std::vector<std::string> spell(const Flags& flags);

/// Makes the names of anonymous namespaces repeatable.
Flag seed_flag(const Digest& seed);

bool has_flag(const Flags& flags, Flag::Kind kind);
std::vector<std::string> values_of(const Flags& flags, Flag::Kind kind);

/// The macro that a flag defines or undefines. Empty for any other.
std::string_view macro_of(const Flag& flag);
/// Whether NVRTC or its built-in header may test `macro`.
bool is_reserved_macro(std::string_view macro);
/// A `define` as a line of source, with its line end.
std::string as_directive(const Flag& flag);

}  // namespace kiln::detail
