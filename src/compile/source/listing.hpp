#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/includes.hpp"

// NVRTC has no -M or -H. Its front end does write a listing of every line that it reads, with
// macros expanded, when given the undocumented flag below.
namespace kiln::detail {

inline constexpr std::string_view listing_flag = "-Xcudafe=--list=";

/// One inclusion of a file: the lines that the compiler read, and the files that those included.
struct ListedFile {
  struct Line {
    std::string_view text;
    int number = 0;
    bool is_skipped = false;
    std::string_view expansion{};         ///< Of the logical line that ends here, if it had one.
    std::unique_ptr<ListedFile> child{};  ///< The file that it includes.
  };

  std::string_view path;
  Origin origin = Origin::program;
  std::vector<ListedFile> builtins{};      ///< NVRTC's own files.
  std::vector<ListedFile> pre_included{};  ///< Files that flags included before its first line.
  std::vector<Line> lines{};
  bool is_complete = false;  ///< False if an error cut it short.
};

/// Parses a listing into a tree, whose root is the program. Nothing unless the listing has the form
/// that Kiln knows, which must show NVRTC's built-in header unless that was precompiled.
std::optional<ListedFile> read_listing(std::string_view listing, bool is_precompiled);

/// Calls `visitor(file, line)` for each line, in the order in which the compiler read them.
template <class Visitor>
void for_each_line(const ListedFile& listed, const Visitor& visitor) {
  for (const ListedFile& pre_included : listed.pre_included) {
    for_each_line(pre_included, visitor);
  }
  for (const ListedFile::Line& line : listed.lines) {
    visitor(listed, line);
    if (line.child) {
      for_each_line(*line.child, visitor);
    }
  }
}

/// The program's own code as the compiler saw it: without directives, skipped groups, the
/// toolkit's headers or Kiln's additions.
std::string preprocessed_text(const ListedFile& top);

}  // namespace kiln::detail
