#pragma once

#include "kiln/tune.hpp"
#include "support/bytes.hpp"
#include "support/file.hpp"

// The stored results of tuning, which docs/formats.md lays out. Users keep these files, so a change
// to them or to their names needs a new version, a reader for the old one, and a new golden file.
namespace kiln::detail {

struct Winner {
  Variant variant;
  Milliseconds time;
};

/// Throws `FormatError`.
Winner decode_winner(std::string_view bytes);

/// The file that holds the fastest variant of one problem on one kind of device.
class WinnerFile {
 public:
  /// `problem` must not depend on Kiln's version. An empty `directory` means the default one.
  WinnerFile(const fs::path& directory, Device device, std::string_view problem);

  /// Nothing if no winner is stored. A damaged file costs a warning.
  std::optional<Winner> load() const;
  /// A file that cannot be written costs a warning.
  void store(const Winner& winner) const;

 private:
  std::string device_;
  fs::path path_;
};

/// The exponent of the power of two that `size` is nearest to, or -1 for 0.
int size_class(std::uint64_t size);

}  // namespace kiln::detail
