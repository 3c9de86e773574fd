#include "compile/nvrtc/nvrtc_compiler.hpp"

#include <algorithm>

#include "code/demangle.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "compile/nvrtc/host_checks.hpp"
#include "compile/nvrtc/nvrtc_log.hpp"
#include "compile/signatures/kernel_scan.hpp"
#include "compile/source/macro_growth.hpp"
#include "compile/source/tile_kernels.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// A guard against a loop; each run but the last mends something, so few are ever needed.
constexpr int max_runs = 40;

std::string log_of(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    text += to_log(diagnostic);
  }
  return text;
}

/// Whether nvcc would give the first error too: it is a failed assertion, or comes from ptxas,
/// which both compilers share. A call of a host function is not, as NVRTC was given only its
/// declaration.
bool nvcc_would_agree(const std::string& log, const std::vector<std::string>& host_functions) {
  const std::vector<Diagnostic> errors = errors_in(log);
  if (errors.empty()) {
    return false;
  }
  std::string_view message = errors.front().message;
  if (consume(message, "Unresolved extern function '") && is_named_among(message, host_functions)) {
    return false;
  }
  return is_failed_assertion(errors.front()) || is_from_ptxas(errors.front(), log);
}

}  // namespace

NvrtcCompiler::NvrtcCompiler(const CompileRequest& request, const Roots& roots, const Digest& seed)
    : request_{request}, adapter_{request, roots}, runner_{request, roots, adapter_.tree(), seed} {
  if (expands_from_the_start()) {
    start_expanding();
  } else {
    reset_probes(scan_program(adapter_.tree()), request.name_expressions);
  }
}

NvrtcOutcome NvrtcCompiler::compile(bool stops_at_difference) {
  NvrtcOutcome outcome{.differences = std::move(differences_)};
  while (true) {
    step();
    if (runs_ < max_runs && repair()) {
      continue;
    }
    if (!run_.succeeded && !finished_) {
      NvrtcOutcome refused = refusal(failure_);
      refused.differences = std::move(outcome.differences);
      return refused;
    }
    if (job_.goal != NvrtcJob::Goal::preprocess) {
      return finish(std::move(outcome));
    }
    if (!check_expansion(outcome, stops_at_difference) ||
        (stops_at_difference && !outcome.differences.empty())) {
      differences_ = outcome.differences;
      return outcome;
    }
  }
}

NvrtcOutcome NvrtcCompiler::compile_as_it_stands() {
  const NvrtcInput plain = adapter_.plain_input();
  const NvrtcInput tried = adapter_.input(selection_);
  if (!lacks_host_code() && !contains(tried.source, "include") && tried.flags == plain.flags &&
      tried.source == plain.source && pre_includes(tried.flags).empty() && !run_.succeeded) {
    return refusal(failure_);
  }
  log(LogLevel::info, "{}: compiling it as it stands", request_.name);
  is_plain_ = true;
  expands_ = defaults_to_device_ = may_precompile_ = false;
  expansion_.reset();
  finished_.reset();
  differences_.clear();
  preprocessor_log_.clear();
  reset_probes(scan_program(adapter_.tree()), request_.name_expressions);

  NvrtcOutcome outcome = compile(false);
  if (const std::vector<std::string> macros = selection_.tested_macros(); !macros.empty()) {
    outcome.differences.push_back(
        {.severity = Severity::warning,
         .message = fmt::format("{} compiles only without what nvcc supplies, so its tests of {} "
                                "may come out otherwise than under nvcc",
                                request_.name, join(macros, ", "))});
  }
  return outcome;
}

// Whether to preprocess before the first compile. For host code that only saves a run that would
// fail. Deep nesting, tile kernels and what `may_diverge` finds would otherwise go unnoticed.
bool NvrtcCompiler::expands_from_the_start() const {
  const auto has_host_code = [](const SourceFile& file) {
    return !contains(file.text, "__CUDACC_RTC__") && seems_to_have_host_code(file.text);
  };
  return may_diverge(vocabulary()) || macros_may_nest_deeply(adapter_.tree()) ||
         vocabulary().words().contains(tile_kernel_keyword) ||
         vocabulary().in_macros().contains("__global__") ||
         (!has_flag(request_.flags, Flag::Kind::default_device) &&
          std::ranges::any_of(adapter_.tree().files(), has_host_code));
}

void NvrtcCompiler::start_expanding() {
  expands_ = true;
  selection_.defer_costly_headers();
}

void NvrtcCompiler::reset_probes(Declarations declarations,
                                 const std::vector<std::string>& name_expressions) {
  declarations_ = std::move(declarations);
  probes_ = {};
  probes_.add(declarations_);
  for (const std::string& expression : name_expressions) {
    probes_.add(expression);
  }
}

bool NvrtcCompiler::lacks_host_code() const {
  return expansion_ && (expansion_->host_code().is_present() || !failure_.empty());
}

NvrtcJob NvrtcCompiler::next_job() const {
  NvrtcJob job{finished_ ? NvrtcJob::Goal::check : NvrtcJob::Goal::code,
               is_plain_ ? adapter_.plain_input() : adapter_.input(selection_),
               request_.name_expressions, probes_};
  job.may_precompile = may_precompile_;
  if (expands_ && (!expansion_ || expansion_->made_from() != job.input)) {
    job.goal = NvrtcJob::Goal::preprocess;
    return job;
  }
  if (lacks_host_code()) {
    job.input = expansion_->without_host_code();
    job.name_expressions = expansion_->host_code().name_expressions();
    job.is_expanded = true;
  }
  if (defaults_to_device_) {
    job.input.flags.push_back(Flag::parse("-default-device"));
  }
  return job;
}

void NvrtcCompiler::step() {
  job_ = next_job();
  ++runs_;
  if (tentative_run_ && job_.goal == NvrtcJob::Goal::code && !job_.is_expanded && !is_plain_) {
    std::tie(probes_, run_) = std::move(*tentative_run_);
    tentative_run_.reset();
    return;
  }
  run_ = runner_.run(job_);
  if (!run_.succeeded) {
    note_failure();
  } else if (job_.goal == NvrtcJob::Goal::preprocess) {
    refuse_tile_kernels(run_.expanded_text, request_);
    expansion_ =
        std::make_unique<Expansion>(request_, vocabulary(), job_.input,
                                    std::move(run_.expanded_text), std::move(run_.divergences));
    preprocessor_log_ = run_.log;
    reset_probes(expansion_->kernels(), expansion_->host_code().name_expressions());
  }
}

// A repair that was tried in vain may bring in errors of its own, which must not hide the true one.
void NvrtcCompiler::note_failure() {
  const std::vector<Diagnostic> before = errors_in(failure_);
  const auto is_own = [](const Diagnostic& error) {
    return origin_of_file(error.file) == Origin::program;
  };
  const bool is_worse =
      !before.empty() && !run_.errors.empty() && is_own(before.front()) &&
      lacks_a_name(before.front()) && has_expanded_failure_ &&
      (!is_own(run_.errors.front()) ||
       (run_.errors.size() > before.size() && std::ranges::count(run_.errors, before.front()) > 0));
  if (is_worse) {
    return;
  }
  // Of two equal logs, the first quotes the lines as they were written.
  if (run_.errors.empty() || run_.errors != before) {
    failure_ = run_.log.empty() ? "error: this NVRTC cannot preprocess a program\n" : run_.log;
  }
  has_expanded_failure_ = job_.is_expanded;
}

/// Adds to `outcome` the differences from nvcc that the preprocessed text shows. If they show an
/// error, it makes `outcome` a refusal and returns false.
bool NvrtcCompiler::check_expansion(NvrtcOutcome& outcome, bool stops_at_difference) {
  const Divergences& divergences = expansion_->divergences();
  const HostUses& uses = expansion_->host_uses();
  if (divergences.restored_macro) {
    outcome = refusal(to_log(*divergences.restored_macro));
    outcome.is_misread = true;
    return false;
  }
  outcome.differences = divergences.conditions;
  std::ranges::copy(uses.instances, std::back_inserter(outcome.differences));
  if (!uses.assertion) {
    return true;
  }
  if (stops_at_difference && !outcome.differences.empty()) {  // Then nvcc will check it.
    outcome.differences.push_back(*uses.assertion);
    return true;
  }
  NvrtcJob job{NvrtcJob::Goal::check, expansion_->with_host_code()};
  job.is_expanded = true;
  const NvrtcRun check = runner_.run(job);
  if (!check.errors.empty() && is_failed_assertion(check.errors.front())) {
    outcome = refusal(to_log(check.errors.front()));
    return false;
  }
  if (!check.succeeded) {
    outcome.differences.push_back(*uses.assertion);
  }
  return true;
}

NvrtcOutcome NvrtcCompiler::finish(NvrtcOutcome outcome) {
  NvrtcRun& made = finished_ ? *finished_ : run_;
  if (finished_ && run_.succeeded) {
    made.probed.answers = run_.probed.answers;
  }
  const Tracker& tracker = runner_.tracker();
  std::vector<Diagnostic> errors;
  if (!tracker.misreading().empty() && !is_plain_) {
    errors.push_back({.severity = Severity::error, .message = tracker.misreading()});
  } else if (job_.is_expanded && may_use_host_code(expansion_->host_code())) {
    if (made.ptx.empty()) {
      job_.goal = NvrtcJob::Goal::ptx;
      made.ptx = runner_.run(job_).ptx;
    }
    errors = find_uses_of_host_code(expansion_->host_code(), made.log, made.ptx);
  }
  if (!errors.empty()) {
    outcome = refusal(log_of(errors));
    outcome.is_misread = tracker.misreading().empty();
    return outcome;
  }

  apply_answers(made.probed, declarations_);
  CodeData& code = made.probed.code;
  if (job_.is_expanded) {
    unlist_host_variables(expansion_->host_code(), code.contents);
  }
  code.log =
      users_log((job_.is_expanded ? preprocessor_log_ : "") + made.log, request_, job_.is_expanded);
  const bool names_its_files =
      request_.has_line_info() ||
      std::ranges::any_of(tracker.self_naming_files(), [&](const std::string& name) {
        return code.type != CodeType::cubin || contains(code.bytes, name);
      });
  outcome.compilation = {std::move(code), tracker.dependencies(), tracker.why_uncacheable(),
                         names_its_files};
  return outcome;
}

NvrtcOutcome NvrtcCompiler::refusal(std::string_view log) const {
  const bool is_cut = lacks_host_code();
  const std::vector<std::string> functions =
      is_cut ? expansion_->host_code().functions() : std::vector<std::string>{};
  NvrtcOutcome outcome;
  outcome.errors =
      replace_all(demangle_within(users_log(log, request_, is_cut)), host_call_prefix, "");
  // The probes fail wherever the kernels that they ask about do.
  outcome.errors = without_messages(outcome.errors, [](std::string_view message) {
    return message.starts_with("__kiln_") ||
           (message.starts_with("__nv_name_map") && contains(message, "__kiln_"));
  });
  outcome.is_final = nvcc_would_agree(outcome.errors, functions);
  outcome.errors += hints_for(outcome.errors, functions);
  return outcome;
}

}  // namespace kiln::detail
