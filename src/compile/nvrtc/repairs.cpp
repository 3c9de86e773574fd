// The repairs of `NvrtcCompiler`. Each looks at the last run, and changes what the next is given.

#include <algorithm>
#include <array>

#include "compile/diagnostics.hpp"
#include "compile/nvrtc/host_checks.hpp"
#include "compile/nvrtc/nvrtc_compiler.hpp"
#include "compile/signatures/kernel_scan.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool refuses_host_function(const Diagnostic& error) {
  return contains(error.message, "host functions are not allowed in JIT mode") ||
         contains(error.message, "lambda closure class members was inferred to be __host__");
}

bool may_declare_a_supplied_name(const Diagnostic& error) {
  return error.message == "expected an identifier" || contains(error.message, "redeclaration") ||
         contains(error.message, "has already been declared") ||
         contains(error.message, "cannot be redeclared") ||
         contains(error.message, "may not be used in");
}

}  // namespace

bool NvrtcCompiler::repair() {
  static constexpr auto repairs = std::to_array<Repair>({
      {"reading the headers that macros name", &NvrtcCompiler::read_hidden_headers},
      {"reading the library headers that device code needs", &NvrtcCompiler::fill_needed_headers},
      {"supplying names that nvcc has unasked", &NvrtcCompiler::supply_missing_names},
      {"leaving out a probe of a kernel's signature", &NvrtcCompiler::drop_blamed_probes},
      {"setting host code aside", &NvrtcCompiler::set_host_code_aside},
      {"settling what pow or complex means", &NvrtcCompiler::resolve_ambiguities},
      {"withdrawing names that it declares itself", &NvrtcCompiler::withdraw_own_names},
      {"taking lambdas for device code", &NvrtcCompiler::take_lambdas_for_device_code},
      {"reading all library headers", &NvrtcCompiler::fill_all_headers},
      {"setting aside the initializers of host constants", &NvrtcCompiler::drop_host_initializers},
      {"setting aside host arrays", &NvrtcCompiler::drop_unused_arrays},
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
  if (is_plain_ || finished_ || run_.include_events.empty()) {
    return false;
  }
  const NvrtcInput before = adapter_.input(selection_);
  adapter_.discover(run_.include_events);
  if (!expands_ && may_diverge(vocabulary())) {
    start_expanding();
    return true;
  }
  return adapter_.input(selection_) != before;
}

bool NvrtcCompiler::fill_needed_headers() {
  if (!run_.succeeded || job_.goal != NvrtcJob::Goal::preprocess) {
    return false;
  }
  const HostCode& code = expansion_->host_code();
  std::vector<std::size_t> tokens = code.reach().mentions;
  std::ranges::copy(expansion_->host_uses().asserted_names, std::back_inserter(tokens));
  return selection_.enable_for(code.program().text, tokens);
}

// Until host code has been set aside, the missing names may be used by host code alone.
bool NvrtcCompiler::supply_missing_names() {
  return has_failed_to_compile() && (expands_ || !contains(run_.log, "in JIT mode")) &&
         selection_.add_missing(run_.errors);
}

bool NvrtcCompiler::set_host_code_aside() {
  if (is_plain_ || finished_ || job_.is_expanded || job_.goal == NvrtcJob::Goal::preprocess) {
    return false;
  }
  if (run_.succeeded) {
    // NVRTC takes a host's `extern const` for a zero, and a host's `const` array for the device's.
    if (expands_ || !(contains(run_.log, "warning #20044") || !unused_arrays(run_.ptx).empty())) {
      return false;
    }
    tentative_run_.emplace(probes_, run_);
  } else if (run_.errors.empty() || run_.errors.front().file.empty()) {
    return false;
  }
  start_expanding();
  return true;
}

bool NvrtcCompiler::resolve_ambiguities() {
  return has_failed_to_compile() && job_.is_expanded &&
         expansion_->host_code().resolve_ambiguities(run_.errors);
}

bool NvrtcCompiler::withdraw_own_names() {
  if (!has_failed_to_compile()) {
    return false;
  }
  bool has_withdrawn = false;
  for (const Diagnostic& error : run_.errors) {
    if (may_declare_a_supplied_name(error) &&
        selection_.withdraw_declared(adapter_.line_at(error))) {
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
         selection_.enable_all();
}

bool NvrtcCompiler::drop_host_initializers() {
  return has_failed_to_compile() && job_.is_expanded &&
         expansion_->host_code().drop_initializers(run_.errors);
}

bool NvrtcCompiler::drop_unused_arrays() {
  return run_.succeeded && expansion_ && job_.goal == NvrtcJob::Goal::code &&
         expansion_->host_code().drop_arrays(unused_arrays(run_.ptx));
}

// Drops the probes that fail, so that a reported error is always the program's own. A program's
// errors come before those of its probes.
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

}  // namespace kiln::detail
