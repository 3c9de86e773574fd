#include "compile/nvrtc/nvrtc_compiler.hpp"

#include <algorithm>
#include <array>

#include "code/demangle.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "compile/nvrtc/host_checks.hpp"
#include "compile/nvrtc/nvrtc_log.hpp"
#include "compile/signatures/kernel_scan.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// A guard against a loop; each run but the last mends something, so few are ever needed.
constexpr int max_runs = 40;

bool refuses_host_function(const Diagnostic& error) {
  return contains(error.message, "host functions are not allowed in JIT mode");
}

bool lacks_a_name(const Diagnostic& error) {
  return contains(error.message, "is undefined") || contains(error.message, "has no ") ||
         contains(error.message, "class or namespace name") ||
         contains(error.message, "must be a namespace name") ||
         contains(error.message, "not a template") || contains(error.message, "incomplete type");
}

bool may_declare_a_supplied_name(const Diagnostic& error) {
  return error.message == "expected an identifier" || contains(error.message, "redeclaration") ||
         contains(error.message, "has already been declared") ||
         contains(error.message, "cannot be redeclared") ||
         contains(error.message, "may not be used in");
}

std::string log_of(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) {
    text += to_log(diagnostic);
  }
  return text;
}

}  // namespace

NvrtcCompiler::NvrtcCompiler(const CompileRequest& request, const Roots& roots, const Digest& seed)
    : request_{request},
      translation_{request, roots},
      runner_{request, roots, translation_.tree(), seed} {
  if (expands_from_the_start()) {
    start_expanding();
  } else {
    ask_about(scan_program(translation_.tree()), request.name_expressions);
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
    if (!check_expansion(outcome) || (stops_at_difference && !outcome.differences.empty())) {
      differences_ = outcome.differences;
      return outcome;
    }
  }
}

NvrtcOutcome NvrtcCompiler::compile_as_it_stands() {
  const NvrtcInput plain = translation_.plain_input();
  const NvrtcInput tried = translation_.input(supplies_);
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
  ask_about(scan_program(translation_.tree()), request_.name_expressions);

  NvrtcOutcome outcome = compile(false);
  if (const std::vector<std::string> macros = supplies_.tested_macros(); !macros.empty()) {
    outcome.differences.push_back(
        {.severity = Severity::warning,
         .message = fmt::format("{} compiles only without what nvcc supplies, so its tests of {} "
                                "may come out otherwise than under nvcc",
                                request_.name, join(macros, ", "))});
  }
  return outcome;
}

// It only saves a run that would fail, but for what `may_diverge` finds.
bool NvrtcCompiler::expands_from_the_start() const {
  const auto has_host_code = [](const SourceFile& file) {
    return !contains(file.text, "__CUDACC_RTC__") && seems_to_have_host_code(file.text);
  };
  return may_diverge(vocabulary()) || vocabulary().in_macros().contains("__global__") ||
         (!has_flag(request_.flags, Flag::Kind::default_device) &&
          std::ranges::any_of(translation_.tree().files(), has_host_code));
}

void NvrtcCompiler::start_expanding() {
  expands_ = true;
  supplies_.defer_costly_headers();
}

void NvrtcCompiler::ask_about(Declarations declarations,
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
               is_plain_ ? translation_.plain_input() : translation_.input(supplies_),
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
  if (unless_host_code_ && job_.goal == NvrtcJob::Goal::code && !job_.is_expanded && !is_plain_) {
    std::tie(probes_, run_) = *std::exchange(unless_host_code_, std::nullopt);
    return;
  }
  run_ = runner_.run(job_);
  if (!run_.succeeded) {
    note_failure();
  } else if (job_.goal == NvrtcJob::Goal::preprocess) {
    expansion_.emplace(request_, vocabulary(), job_.input, std::move(run_.expanded_text),
                       std::move(run_.divergences));
    preprocessor_log_ = run_.log;
    ask_about(expansion_->kernels(), expansion_->host_code().name_expressions());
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

bool NvrtcCompiler::repair() {
  static constexpr auto repairs = std::to_array<Repair>({
      {"reading the headers that macros name", &NvrtcCompiler::read_hidden_headers},
      {"reading the library headers that device code needs", &NvrtcCompiler::fill_needed_headers},
      {"supplying names that nvcc has unasked", &NvrtcCompiler::supply_missing_names},
      {"leaving out a probe of a kernel's signature", &NvrtcCompiler::drop_blamed_probes},
      {"setting host code aside", &NvrtcCompiler::set_host_code_aside},
      {"withdrawing names that it declares itself", &NvrtcCompiler::withdraw_own_names},
      {"taking lambdas for device code", &NvrtcCompiler::take_lambdas_for_device_code},
      {"reading all library headers", &NvrtcCompiler::fill_all_headers},
      {"setting aside the initializers of host constants", &NvrtcCompiler::drop_host_initializers},
      {"setting aside host arrays", &NvrtcCompiler::drop_idle_arrays},
      {"going on without the precompiled header", &NvrtcCompiler::stop_precompiling},
      {"asking for the signatures of kernels that macros hide",
       &NvrtcCompiler::probe_kernels_in_macros},
  });
  for (const Repair& each : repairs) {
    if ((this->*each.apply)()) {
      log(LogLevel::info, "{}: {}", request_.name, each.name);
      return true;
    }
  }
  return false;
}

bool NvrtcCompiler::has_failed_to_compile() const {
  return !run_.succeeded && !run_.errors.empty() && job_.goal == NvrtcJob::Goal::code && !is_plain_;
}

bool NvrtcCompiler::read_hidden_headers() {
  if (is_plain_ || finished_ || run_.sightings.empty()) {
    return false;
  }
  const NvrtcInput before = translation_.input(supplies_);
  translation_.discover(run_.sightings);
  if (!expands_ && may_diverge(vocabulary())) {
    start_expanding();
    return true;
  }
  return translation_.input(supplies_) != before;
}

bool NvrtcCompiler::fill_needed_headers() {
  if (!run_.succeeded || job_.goal != NvrtcJob::Goal::preprocess) {
    return false;
  }
  const HostCode& code = expansion_->host_code();
  std::vector<std::size_t> tokens = code.reach().mentions;
  std::ranges::copy(expansion_->host_uses().asserted_names, std::back_inserter(tokens));
  return supplies_.enable_for(code.survey().text, tokens);
}

// Until host code has been set aside, it may be what lacks them.
bool NvrtcCompiler::supply_missing_names() {
  return has_failed_to_compile() && (expands_ || !contains(run_.log, "in JIT mode")) &&
         supplies_.add_missing(run_.errors);
}

bool NvrtcCompiler::set_host_code_aside() {
  if (is_plain_ || finished_ || job_.is_expanded || job_.goal == NvrtcJob::Goal::preprocess) {
    return false;
  }
  if (run_.succeeded) {
    // NVRTC takes a host's `extern const` for a zero, and a host's `const` array for the device's.
    if (expands_ || !(contains(run_.log, "warning #20044") || !idle_arrays(run_.ptx).empty())) {
      return false;
    }
    unless_host_code_.emplace(probes_, run_);
  } else if (run_.errors.empty() || run_.errors.front().file.empty()) {
    return false;
  }
  start_expanding();
  return true;
}

bool NvrtcCompiler::withdraw_own_names() {
  bool has_withdrawn = false;
  for (const Diagnostic& error :
       has_failed_to_compile() ? run_.errors : std::vector<Diagnostic>{}) {
    if (may_declare_a_supplied_name(error) &&
        supplies_.withdraw_declared(translation_.line_at(error))) {
      has_withdrawn = true;
    }
  }
  return has_withdrawn;
}

// All host functions have been dealt with by now, so what NVRTC still calls one is a lambda.
bool NvrtcCompiler::take_lambdas_for_device_code() {
  const auto refuses_variable = [](const Diagnostic& error) {
    return contains(error.message, "host variables are not allowed in JIT mode");
  };
  return has_failed_to_compile() && job_.is_expanded &&
         std::ranges::any_of(run_.errors, refuses_host_function) &&
         std::ranges::none_of(run_.errors, refuses_variable) &&
         !std::exchange(defaults_to_device_, true);
}

bool NvrtcCompiler::fill_all_headers() {
  return has_failed_to_compile() && std::ranges::any_of(run_.errors, lacks_a_name) &&
         supplies_.enable_all();
}

bool NvrtcCompiler::drop_host_initializers() {
  return has_failed_to_compile() && job_.is_expanded &&
         expansion_->host_code().drop_initializers(run_.errors);
}

bool NvrtcCompiler::drop_idle_arrays() {
  return run_.succeeded && expansion_ && job_.goal == NvrtcJob::Goal::code &&
         expansion_->host_code().drop_arrays(idle_arrays(run_.ptx));
}

// So that an error is always the program's own. A program's errors come before its probes'.
bool NvrtcCompiler::drop_blamed_probes() {
  const std::string_view first_error =
      std::string_view{run_.log}.substr(0, run_.log.find("\n\n", run_.log.find("error")));
  return !run_.succeeded && job_.goal != NvrtcJob::Goal::preprocess &&
         contains(first_error.substr(first_error.rfind("\n\n") + 1), "__kiln_") &&
         probes_.drop_blamed(run_.log);
}

bool NvrtcCompiler::stop_precompiling() {
  return !run_.succeeded && run_.used_precompiled_header && std::exchange(may_precompile_, false);
}

bool NvrtcCompiler::probe_kernels_in_macros() {
  if (!run_.succeeded || job_.goal != NvrtcJob::Goal::code ||
      is_complete(run_.probed, declarations_)) {
    return false;
  }
  if (const auto code = expansion_ ? std::nullopt : run_.own_code()) {
    declarations_ = scan_preprocessed(*code);
  }
  if (!probe_hidden_kernels(run_.probed, declarations_, probes_)) {
    return false;
  }
  finished_ = run_;
  return true;
}

/// Gives `outcome` the differences, or makes it a refusal and returns false.
bool NvrtcCompiler::check_expansion(NvrtcOutcome& outcome) {
  const Divergences& divergences = expansion_->divergences();
  const HostUses& uses = expansion_->host_uses();
  if (divergences.restored_macro) {
    outcome = refusal(to_log(*divergences.restored_macro));
    outcome.is_misread = true;
    return false;
  }
  outcome.differences = divergences.conditions;
  std::ranges::copy(uses.instances, std::back_inserter(outcome.differences));
  if (uses.assertion) {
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
  code.log =
      users_log((job_.is_expanded ? preprocessor_log_ : "") + made.log, request_, job_.is_expanded);
  const bool names_its_files =
      request_.has_line_info() ||
      std::ranges::any_of(tracker.self_naming_files(), [&](const std::string& name) {
        return code.type != CodeType::cubin || contains(code.bytes, name);
      });
  outcome.compilation = {std::move(code), tracker.dependencies(), tracker.doubt(), names_its_files};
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
  outcome.errors = without_messages(
      outcome.errors, [](std::string_view message) { return message.starts_with("__kiln_"); });
  const std::vector<Diagnostic> errors = errors_in(outcome.errors);
  std::string_view first = errors.empty() ? "" : std::string_view{errors.front().message};
  const bool calls_host =
      consume(first, "Unresolved extern function '") && is_named_among(first, functions);
  outcome.is_final =
      !errors.empty() && (is_failed_assertion(errors.front()) ||
                          (contains("\n" + outcome.errors, "\nptxas ") &&
                           (errors.front().file.empty() || errors.front().file.ends_with("ptx") ||
                            contains(errors.front().file, "ptx input")) &&
                           !calls_host));
  outcome.errors += hints_for(outcome.errors, functions);
  return outcome;
}

}  // namespace kiln::detail
