#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compile/compilation.hpp"
#include "compile/nvrtc/expansion.hpp"
#include "compile/nvrtc/nvrtc_runner.hpp"

namespace kiln::detail {

/// What NVRTC made of a program.
struct NvrtcOutcome {
  std::optional<Compilation> compilation{};
  /// A warning for each thing that nvcc might compile differently.
  std::vector<Diagnostic> differences{};
  std::string errors{};     ///< The log, if NVRTC refused the program.
  bool is_final = false;    ///< Whether nvcc would refuse it too, for certain.
  bool is_misread = false;  ///< Whether NVRTC would take it as it stands, and get it wrong.
};

/// Compiles a program with NVRTC as nvcc would read it. It is one loop: run NVRTC, and apply the
/// first of a list of repairs that fits the result, until none does.
///
///     source ---------------------------------------------+--> compile --> check host uses
///        +--> preprocess --> set host code aside ---------+
///             (if there may be host code)
class NvrtcCompiler {
 public:
  /// `seed` names anonymous namespaces.
  NvrtcCompiler(const CompileRequest& request, const Roots& roots, const Digest& seed);

  /// With `stops_at_difference`, it returns without code once it has found a difference from nvcc.
  /// Another call then resumes the compile.
  NvrtcOutcome compile(bool stops_at_difference);
  /// Compiles with no stand-ins and no host code set aside, for source that has been adapted to
  /// NVRTC.
  NvrtcOutcome compile_as_it_stands();

  const Vocabulary& vocabulary() const { return adapter_.vocabulary(); }
  /// The dependencies of all runs so far.
  const Dependencies& dependencies() const { return runner_.tracker().dependencies(); }

 private:
  struct Repair {
    std::string_view name;
    bool (NvrtcCompiler::*apply)();  ///< False if it does not fit the last run.
  };

  bool expands_from_the_start() const;
  void start_expanding();
  void step();
  NvrtcJob next_job() const;
  void note_failure();
  bool repair();

  // The repairs, which repairs.cpp defines and puts in order.
  bool read_hidden_headers();
  bool fill_needed_headers();
  bool supply_missing_names();
  bool set_host_code_aside();
  bool resolve_ambiguities();
  bool withdraw_own_names();
  bool drop_host_initializers();
  bool take_lambdas_for_device_code();
  bool fill_all_headers();
  bool drop_unused_arrays();
  bool drop_blamed_probes();
  bool stop_precompiling();
  bool probe_kernels_in_macros();

  bool has_failed_to_compile() const;
  /// Whether NVRTC is given the preprocessed text, without its host code.
  bool lacks_host_code() const;
  void reset_probes(Declarations declarations, const std::vector<std::string>& name_expressions);
  bool check_expansion(NvrtcOutcome& outcome, bool stops_at_difference);
  NvrtcOutcome finish(NvrtcOutcome outcome);
  NvrtcOutcome refusal(std::string_view log) const;

  const CompileRequest& request_;
  SourceAdapter adapter_;
  StandInSelection selection_{adapter_.vocabulary()};
  NvrtcRunner runner_;

  /// Set by `compile_as_it_stands`.
  bool is_plain_ = false;
  /// Whether the program is preprocessed before it is compiled.
  bool expands_ = false;
  bool defaults_to_device_ = false;
  bool may_precompile_ = true;
  std::unique_ptr<Expansion> expansion_;
  std::string preprocessor_log_;
  std::vector<Diagnostic> differences_;  ///< Kept while the compile is stopped.
  Declarations declarations_;
  Probes probes_;

  NvrtcJob job_;
  NvrtcRun run_;
  std::optional<NvrtcRun> finished_;  ///< The run that made the code, while more probes run.
  /// A run that made code, with its probes. It holds if the program proves to have no host code.
  std::optional<std::pair<Probes, NvrtcRun>> tentative_run_;
  std::string failure_;  ///< The log that shows best why the program is refused.
  bool has_expanded_failure_ = false;
  int runs_ = 0;
};

}  // namespace kiln::detail
