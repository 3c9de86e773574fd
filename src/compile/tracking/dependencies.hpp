#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "compile/source/includes.hpp"
#include "support/bytes.hpp"
#include "support/file_status.hpp"
#include "support/hash.hpp"

// The files that a compile read or looked for, in the form that the cache keeps, and the check that
// they are unchanged.
namespace kiln::detail {

/// What must stay true of one path for a compile's cached result to be valid.
struct Dependency {
  enum class Kind : std::uint8_t { absent, present, content };

  Kind kind = Kind::absent;
  Digest digest{};
  Stamp stamp{};  ///< While the file has this stamp, it need not be read. Zero if it must be.
};

using Dependencies = std::map<Place, Dependency>;

/// A file's content, with its digest and stamp.
struct FileReading {
  std::string text;
  Dependency dependency;
};

std::optional<FileReading> read_dependency(const std::string& path);

std::string encode_dependencies(const Dependencies& dependencies, const Roots& roots);
Dependencies decode_dependencies(std::string_view encoded);

struct DependencyCheck {
  std::string why_not{};  ///< The first change that was found. Empty if all hold.
  /// The encoding with new stamps, if any file had to be read and now has one.
  std::string restamped{};
};

DependencyCheck check_dependencies(std::string_view encoded, const Roots& roots);

/// The places whose content the encoding covers.
std::vector<Place> places_read(std::string_view encoded);

}  // namespace kiln::detail
