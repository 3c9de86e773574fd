#include "compile/cpp_compiler.hpp"

#include <algorithm>

#include "compile/diagnostics.hpp"
#include "compile/nvcc/nvcc_compiler.hpp"
#include "compile/nvcc/nvcc_session.hpp"
#include "compile/nvrtc/nvrtc_compiler.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "toolkit/nvcc.hpp"

namespace kiln::detail {
namespace {

/// Whether NVRTC found only errors that nvcc finds too. NVRTC's words are then kept, so that a
/// message does not depend on whether nvcc is installed.
bool are_confirmed(const std::vector<Diagnostic>& errors, const std::vector<Diagnostic>& by_nvcc) {
  return !errors.empty() && std::ranges::all_of(errors, [&](const Diagnostic& error) {
    return std::ranges::any_of(by_nvcc, [&](const Diagnostic& other) {
      return other.line == error.line && file_name(other.file) == file_name(error.file);
    });
  });
}

/// Whether the errors in `log` are about the source, and not its options or nvcc's installation.
bool blames_the_program(const std::string& log) {
  return std::ranges::any_of(errors_in(log), [&](const Diagnostic& error) {
    return !error.file.empty() || is_from_ptxas(error, log);
  });
}

std::string on_one_line(const Diagnostic& diagnostic) {
  return diagnostic.file.empty()
             ? diagnostic.message
             : fmt::format("{}({}): {}", diagnostic.file, diagnostic.line, diagnostic.message);
}

/// The first thing that keeps a program from NVRTC, on one line.
std::string reason_of(const NvrtcOutcome& outcome) {
  const std::vector<Diagnostic> reasons =
      outcome.errors.empty() ? outcome.differences : errors_in(outcome.errors);
  if (reasons.empty()) {
    return std::string{trim(outcome.errors)};
  }
  return on_one_line(reasons.front());
}

/// Tries NVRTC, then nvcc, and then NVRTC on the program as it stands.
class CompilerChoice {
 public:
  CompilerChoice(const CompileRequest& request, const Roots& roots, const Digest& seed)
      : request_{request}, roots_{roots}, seed_{seed}, nvrtc_{request, roots, seed} {}

  Compilation compile() {
    const bool may_fall_back = !request_.backend;
    NvrtcOutcome outcome = nvrtc_.compile(may_fall_back);
    if ((outcome.compilation && outcome.differences.empty()) || outcome.is_final) {
      return accept(std::move(outcome));
    }
    if (auto compilation = may_fall_back ? try_nvcc(outcome) : std::nullopt) {
      return std::move(*compilation);
    }
    if (!outcome.compilation && outcome.errors.empty()) {
      if (nvcc_refusal_ && !is_written_for_nvrtc()) {
        throw CompileError{*nvcc_refusal_};
      }
      outcome = nvrtc_.compile(false);
    }
    if (!outcome.compilation && !outcome.is_final && !outcome.is_misread) {
      if (NvrtcOutcome plain = nvrtc_.compile_as_it_stands(); plain.compilation) {
        outcome = std::move(plain);
      }
    }
    return accept(std::move(outcome));
  }

 private:
  /// A program that tests for NVRTC shows nvcc other code, or relies on what NVRTC has built in.
  bool is_written_for_nvrtc() const {
    return nvrtc_.vocabulary().words().contains("__CUDACC_RTC__");
  }

  std::optional<Compilation> try_nvcc(const NvrtcOutcome& outcome) {
    host_compiler_ = HostCompiler::default_name();
    nvcc_time_limit();  // A wrong setting is the caller's error, and no reason to go without nvcc.
    try {
      Compilation compilation = compile_with_nvcc(request_, roots_, seed_);
      // A change to what only NVRTC reads may keep the program on NVRTC.
      compilation.dependencies.insert(nvrtc_.dependencies().begin(), nvrtc_.dependencies().end());
      log(LogLevel::warning, "{} is compiled by nvcc, as NVRTC cannot do it alike: {}",
          request_.name, reason_of(outcome));
      return compilation;
    } catch (const CompileError& error) {
      nvcc_refusal_ = error;
    } catch (const ToolkitError& error) {
      why_not_nvcc_ = error.what();
    } catch (const ArgumentError& error) {
      why_not_nvcc_ = error.what();
    }
    return std::nullopt;
  }

  Compilation accept(NvrtcOutcome outcome) const {
    if (!outcome.compilation) {
      fail_with(std::move(outcome));
    }
    if (!outcome.differences.empty() && !why_not_nvcc_.empty()) {
      outcome.differences.push_back(
          {.severity = Severity::warning, .message = "nvcc was not tried: " + why_not_nvcc_});
    }
    CodeData& code = outcome.compilation->code;
    for (const Diagnostic& difference : outcome.differences) {
      code.log += to_log(difference);
      log(LogLevel::warning, "{}", on_one_line(difference));
    }
    code.diagnostics = parse_diagnostics(code.log);
    outcome.compilation->host_compiler = host_compiler_;
    return std::move(*outcome.compilation);
  }

  [[noreturn]] void fail_with(NvrtcOutcome outcome) const {
    if (nvcc_refusal_ && !is_written_for_nvrtc() && blames_the_program(nvcc_refusal_->log()) &&
        !are_confirmed(errors_in(outcome.errors), errors_in(nvcc_refusal_->log()))) {
      throw CompileError{*nvcc_refusal_};
    }
    const std::vector<Diagnostic> diagnostics = parse_diagnostics(outcome.errors);
    if (!why_not_nvcc_.empty()) {
      outcome.errors +=
          fmt::format("note: nvcc takes more than NVRTC, but was not tried: {}\n", why_not_nvcc_);
    }
    throw CompileError{"cannot compile " + request_.name, outcome.errors, spell(request_.flags),
                       diagnostics};
  }

  const CompileRequest& request_;
  const Roots& roots_;
  Digest seed_;
  NvrtcCompiler nvrtc_;
  std::optional<std::string> host_compiler_;  ///< Set once nvcc has been tried.
  std::optional<CompileError> nvcc_refusal_;
  std::string why_not_nvcc_;  ///< Why nvcc could not be run at all.
};

}  // namespace

Compilation compile_cpp(const CompileRequest& request, const Roots& roots, const Digest& seed) {
  return request.backend == Backend::nvcc ? compile_with_nvcc(request, roots, seed)
                                          : CompilerChoice{request, roots, seed}.compile();
}

}  // namespace kiln::detail
