#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/precompiled/precompiler.hpp"
#include "compile/signatures/answers.hpp"
#include "compile/source/conditions.hpp"
#include "compile/tracking/tracker.hpp"

namespace kiln::detail {

/// What one run of NVRTC is to do.
struct NvrtcJob {
  enum class Goal : std::uint8_t {
    preprocess,
    check,  ///< Only the front end runs, which answers the probes.
    ptx,
    code,  ///< Of the type that the request asks for.
  };

  Goal goal = Goal::code;
  NvrtcInput input;
  std::vector<std::string> name_expressions{};  ///< In the order of the request's.
  Probes probes{};
  bool is_expanded = false;  ///< The input is preprocessed text, and includes no file.
  bool may_precompile = false;
};

/// The results of an `NvrtcJob`. Its goal decides which fields are filled.
struct NvrtcRun {
  bool succeeded = false;
  std::string log{};
  std::vector<Diagnostic> errors{};
  std::vector<IncludeEvent> include_events{};
  bool used_precompiled_header = false;

  std::string expanded_text{};
  Divergences divergences{};

  Probed probed{};
  std::string ptx{};               ///< Unless the code is LTO-IR.
  std::string listing{};           ///< Empty for expanded text.
  std::string precompiled_code{};  ///< The program's own code in the precompiled header.

  /// The program's own code, preprocessed. Nothing if NVRTC did not list it.
  std::optional<std::string> own_code() const;
};

/// Runs NVRTC for one compile, with a precompiled header where that pays, and tracks what it reads.
class NvrtcRunner {
 public:
  NvrtcRunner(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
              const Digest& seed);

  NvrtcRun run(const NvrtcJob& job);
  const Tracker& tracker() const { return tracker_; }

 private:
  /// Nothing if `header` proved unfit, or NVRTC gave no listing.
  std::optional<NvrtcRun> run_once(const NvrtcJob& job, const NvrtcInput& input,
                                   const PrecompiledHeader* header);
  Flags flags_for(NvrtcJob::Goal goal, Flags flags) const;
  void collect(const NvrtcJob& job, const NvrtcProgram& program, NvrtcRun& run) const;

  const CompileRequest& request_;
  const Roots& roots_;
  const SourceTree& tree_;
  Digest seed_;
  Tracker tracker_;
  Precompiler precompiler_;
  bool can_list_ = true;
};

}  // namespace kiln::detail
