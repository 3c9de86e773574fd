#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compile/nvcc/nvcc_inputs.hpp"
#include "compile/tracking/dependencies.hpp"
#include "compile/tracking/include_tests.hpp"

namespace kiln::detail {

/// Learns what a run of the host's preprocessor depends on. As `Tracker` does for NVRTC, it repeats
/// each search, to record the places that were tried in vain.
class NvccTracker {
 public:
  /// `log` is the preprocessor's, which lists the folders that it searches. It started at `start`.
  NvccTracker(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
              const NvccInputs& inputs, std::string_view log, std::int64_t start);

  /// Records the includes in the preprocessor's output. Returns that text without them, and with
  /// the names that the user knows its files by.
  std::string read(std::string_view output);

  /// The name that the user knows for one that the preprocessor gives.
  std::string name_of(const std::string& path) const;
  /// `name_of` for each file that the preprocessor has entered, by its path.
  const std::map<std::string, std::string>& names() const { return names_; }
  /// The names of the program's own files, without folders.
  const std::set<std::string>& own_files() const { return own_files_; }
  const Dependencies& dependencies() const { return dependencies_; }
  /// Why the result must not be cached. Empty if it may be.
  const std::string& why_uncacheable() const { return why_uncacheable_; }
  /// Whether a file was so new that the preprocessor may have seen something else.
  bool saw_new_file() const { return saw_new_file_; }

 private:
  Place place_of(const std::string& path) const;
  std::vector<Place> candidates(const Include& include, const Place& includer) const;
  bool exists(const Place& place);
  void search(const Include& include, const Place& includer);
  Place enter(const std::string& path, const std::optional<Include>& include);
  void read_file_at(const Place& place);
  void take_text(std::string_view text, const Place& place);
  void record_tests();
  std::string name_for_compiler(const std::string& path) const;

  const CompileRequest& request_;
  const Roots& roots_;
  const NvccInputs& inputs_;
  std::int64_t start_;
  std::vector<Place> folders_;  ///< In the order of the search.
  std::set<Place> own_places_;
  std::set<std::string> own_files_;
  std::map<std::string, std::string> names_;
  IncludeTests tests_;
  Dependencies dependencies_;
  std::string why_uncacheable_;
  bool saw_new_file_ = false;
};

}  // namespace kiln::detail
