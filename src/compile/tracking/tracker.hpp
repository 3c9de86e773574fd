#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/source/listing.hpp"
#include "compile/source/translation.hpp"
#include "compile/tracking/dependencies.hpp"
#include "compile/tracking/include_tests.hpp"
#include "compile/tracking/prefix_record.hpp"

namespace kiln::detail {

/// Learns from NVRTC's listings what a compile depends on. It repeats each search, to record the
/// places that were tried in vain, and checks that it ends at the very text that was compiled; so
/// an edit during the compile leaves a doubt, and never a wrong record.
class Tracker {
 public:
  /// Call it before the compile.
  Tracker(const CompileRequest& request, const Roots& roots, const SourceTree& tree);

  /// Takes one run, failed or not. Gives the includes that led to the program's own headers in ways
  /// that the text does not show. `prefix` is that of the precompiled header, if the run used one.
  /// `top` is null if there is no listing.
  std::vector<Sighting> add_run(const NvrtcInput& input, const Visit* top,
                                const PrefixRecord* prefix = nullptr);
  /// Takes the run that made a precompiled header.
  PrefixRecord record_prefix(const NvrtcInput& input, const Visit& top);

  /// Why the result must not be kept. Empty if it may be.
  const std::string& doubt() const { return doubt_; }
  /// Why a run read the wrong header. Empty if none did.
  const std::string& misreading() const { return misreading_; }
  const Dependencies& dependencies() const { return dependencies_; }
  /// The names of the program's own files whose path a macro has put in a string.
  const std::set<std::string>& self_naming_files() const { return self_naming_; }

 private:
  class Run;

  void raise_doubt(const std::string& reason);
  void depend_on(const Place& place, const Dependency& dependency);
  std::vector<Place> places_tested(const IncludeTests::Test& test) const;

  const CompileRequest& request_;
  const Roots& roots_;
  const SourceTree& tree_;
  std::int64_t start_ = time_now();
  std::map<Place, bool> present_at_start_;  ///< For the tests that are in plain sight.
  std::set<Place> own_files_;
  Dependencies dependencies_;
  std::set<std::string> self_naming_;
  std::string doubt_;
  std::string misreading_;
};

}  // namespace kiln::detail
