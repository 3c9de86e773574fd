#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/request.hpp"
#include "compile/source/source_tree.hpp"
#include "compile/source/stand_in_selection.hpp"
#include "compile/source/vocabulary.hpp"

namespace kiln::detail {

/// What one run of NVRTC is given.
struct NvrtcInput {
  std::string source;
  Headers headers;
  Flags flags;
  /// The headers that are edited copies of files on disk.
  std::map<std::string, const SourceFile*> copies{};

  bool operator==(const NvrtcInput&) const = default;
};

/// An include that the compiler followed, and the file that it stood in.
struct IncludeEvent {
  Include include;
  Place includer;
};

/// Turns a program's files into NVRTC's input, with the edits and stand-ins that make NVRTC's
/// preprocessor read them as nvcc's would.
class SourceAdapter {
 public:
  SourceAdapter(const CompileRequest& request, const Roots& roots);

  const SourceTree& tree() const { return tree_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }

  NvrtcInput input(const StandInSelection& selection) const;
  /// The program as it stands, for source that has been adapted to NVRTC already.
  NvrtcInput plain_input() const;

  /// Adds to the tree the program's headers that a macro or one of the toolkit's headers included.
  void discover(const std::vector<IncludeEvent>& include_events);

  /// The line that a message is about, as it was written. Empty unless it is the program's.
  std::string_view line_at(const Diagnostic& diagnostic) const;

 private:
  void take_new_files();
  bool needs_copies() const;
  std::string line_directive(const SourceFile& file, bool is_copy) const;

  const CompileRequest& request_;
  SourceTree tree_;
  Vocabulary vocabulary_;
  std::map<const SourceFile*, std::string> respelled_;
  /// Files by a spelling that is in no text of the program's, and so cannot be redirected.
  std::map<std::string, const SourceFile*> aliases_;
};

/// The name that the copy of a file is given to NVRTC under.
std::string copy_name(const SourceFile& file);

}  // namespace kiln::detail
