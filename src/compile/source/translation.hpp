#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/request.hpp"
#include "compile/source/host_code.hpp"
#include "compile/source/source_tree.hpp"
#include "compile/source/vocabulary.hpp"

namespace kiln::detail {

/// What one run of NVRTC is given.
struct NvrtcInput {
  std::string source;
  Headers headers;
  std::vector<std::string> flags;
  /// The headers that are edited copies of files on disk.
  std::map<std::string, const SourceFile*> copies{};

  bool operator==(const NvrtcInput&) const = default;
};

/// An include that the compiler followed.
struct Sighting {
  Include include;
  Place includer;
};

/// Turns a program that was written for nvcc into one that NVRTC takes, and learns from each run.
class Translation {
 public:
  Translation(const CompileRequest& request, const Roots& roots);

  const SourceTree& tree() const { return tree_; }

  NvrtcInput input() const;
  /// The program as it stands, for source that has been adapted to NVRTC already.
  NvrtcInput plain_input() const;

  /// Takes in the headers that macros or the toolkit led to.
  void discover(const std::vector<Sighting>& sightings);
  /// Mends what it can of the errors in `log`. Throws `CompileError` if they show that device code
  /// uses a host variable.
  void adapt(const std::string& log);

  /// The host functions that have been reduced to declarations.
  std::vector<std::string> host_functions() const;
  /// `log` with the user's names for files, and without warnings that the stand-ins caused.
  std::string restore_log(std::string_view log) const;

 private:
  struct Edited {
    explicit Edited(std::string edited) : text{std::move(edited)} {}
    std::string text;
    HostCode host_code{text};
  };

  void take_new_files();
  bool needs_copies() const;
  std::string line_directive(const SourceFile& file, bool is_copy) const;
  std::string with_includes_redirected(const SourceFile& file) const;
  Edited* find_edited(const std::string& name);

  const CompileRequest& request_;
  SourceTree tree_;
  Vocabulary vocabulary_;
  std::map<const SourceFile*, Edited> edited_;
  /// Files by a spelling that is in no text of the program's, and so cannot be redirected.
  std::map<std::string, const SourceFile*> aliases_;
  bool has_host_code_ = false;
  bool has_many_errors_ = false;
  bool needs_maths_ = false;
};

/// The name that the copy of a file is given to NVRTC under.
std::string copy_name(const SourceFile& file);

}  // namespace kiln::detail
