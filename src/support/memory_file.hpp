#pragma once

#include <optional>
#include <string>

#include "support/file.hpp"

namespace kiln::detail {

/// A file in memory, for a library that writes only to regular files, by their paths.
class MemoryFile {
 public:
  MemoryFile();

  int descriptor() const { return file_.get(); }
  /// Empty where the system has no such paths.
  const std::string& path() const { return path_; }
  /// Nothing if `ulimit -f` has cut it short.
  std::optional<std::string> read() const;

 private:
  Descriptor file_;
  std::string path_;
};

}  // namespace kiln::detail
