#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::detail {

/// A stored format. Its bytes are the magic, a u32 version, the payload behind its u64 size, and
/// an XXH3-128 of all that. This wrapping is the same for every version.
struct Format {
  std::string_view magic;
  std::uint32_t version;  ///< The one that is written. Those from 1 up to it are read.
};

std::string seal(const Format& format, std::string_view payload);

/// The payload. Throws `FormatError` if the bytes are damaged or of an unknown version.
std::string_view unseal(const Format& format, std::string_view bytes);
/// The version of bytes that `unseal` has taken.
std::uint32_t version_of(const Format& format, std::string_view bytes);

}  // namespace kiln::detail
