#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/source/listing.hpp"
#include "compile/source/source_adapter.hpp"
#include "compile/tracking/dependencies.hpp"
#include "compile/tracking/include_tests.hpp"
#include "compile/tracking/prefix_record.hpp"

namespace kiln::detail {

/// Learns from NVRTC's listings which files a compile depends on. It repeats each include search,
/// to record the places that were tried in vain, and checks that the search ends at the very text
/// that was compiled. So an edit during the compile makes the result uncacheable, and never gives a
/// wrong record.
class Tracker {
 public:
  /// Construct it before the compile starts, as it notes the time and which tested headers exist.
  Tracker(const CompileRequest& request, const Roots& roots, const SourceTree& tree);

  /// Records one run, failed or not. Returns the includes that led to the program's own headers in
  /// ways that the text does not show. `prefix` is that of the precompiled header, if the run used
  /// one. `top` is null if there is no listing.
  std::vector<IncludeEvent> add_run(const NvrtcInput& input, const ListedFile* top,
                                    const PrefixRecord* prefix = nullptr);
  /// Records the run that made a precompiled header.
  PrefixRecord record_prefix(const NvrtcInput& input, const ListedFile& top);

  /// Why the result must not be cached. Empty if it may be.
  const std::string& why_uncacheable() const { return why_uncacheable_; }
  /// Why a run read the wrong header. Empty if none did.
  const std::string& misreading() const { return misreading_; }
  const Dependencies& dependencies() const { return dependencies_; }
  /// The names of the program's own files whose path a macro has put in a string.
  const std::set<std::string>& self_naming_files() const { return self_naming_; }

 private:
  class Run;

  void mark_uncacheable(const std::string& reason);
  void depend_on(const Place& place, const Dependency& dependency);
  std::vector<Place> places_tested(const IncludeTests::Test& test) const;

  const CompileRequest& request_;
  const Roots& roots_;
  const SourceTree& tree_;
  std::int64_t start_ = time_now();
  std::map<Place, bool> present_at_start_;  ///< For each literal `__has_include`.
  std::set<Place> own_files_;
  Dependencies dependencies_;
  std::set<std::string> self_naming_;
  std::string why_uncacheable_;
  std::string misreading_;
};

}  // namespace kiln::detail
