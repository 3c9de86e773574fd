#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compile/request.hpp"
#include "compile/source/includes.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

inline constexpr std::size_t max_source_size = std::size_t{64} << 20;
inline constexpr int max_include_depth = 256;

/// Throws `ArgumentError` unless `text` is something that NVRTC would read whole.
void check_source_text(std::string_view text, std::string_view name);

/// The source or one of the program's own headers, on disk or in memory.
struct SourceFile {
  std::string name;  ///< As messages give it.
  Place place;
  bool in_memory = false;
  std::string text{};  ///< Without any byte-order mark, and with no line ending in CR alone.
  bool was_cleaned = false;
  Digest digest{};  ///< Of the file as it was read.
  /// Where its includes lead, unless to the toolkit or nowhere.
  std::map<Include, const SourceFile*> links{};
};

/// `text`, which is `file`'s or an edit of it, with a new operand for each include that
/// `operand_for` gives one for.
std::string with_includes_replaced(
    const SourceFile& file, std::string_view text,
    const std::function<std::string(const SourceFile& target)>& operand_for);

/// A program's own files: its source, and each header outside the toolkit that an include names
/// literally, whether or not an `#if` skips that include.
class SourceTree {
 public:
  SourceTree(const CompileRequest& request, const Roots& roots);

  /// The program itself comes first.
  const std::deque<SourceFile>& files() const { return files_; }

  /// Null unless one of them lies at `place`.
  const SourceFile* find(const Place& place) const;
  /// What flags include, with the file that each leads to if that is the program's.
  const std::vector<std::pair<Include, const SourceFile*>>& pre_includes() const {
    return pre_includes_;
  }

  /// Adds what `include` leads to, which a macro may have spelled. Null unless it is the program's.
  const SourceFile* follow(const Include& include, const Place& includer, int depth = 0);

 private:
  const SourceFile* add(SourceFile file, std::string_view text, const std::string& identity,
                        int depth);

  const Headers& headers_;
  const Roots& roots_;
  std::deque<SourceFile> files_;
  std::map<std::string, const SourceFile*> by_identity_;
  std::map<Place, const SourceFile*> by_place_;
  std::vector<std::pair<Include, const SourceFile*>> pre_includes_;
};

}  // namespace kiln::detail
