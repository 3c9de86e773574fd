#include "kiln/error.hpp"

#include <fmt/core.h>

#include <utility>

#include "support/text.hpp"

namespace kiln {

struct BuildError::Report {
  std::string log;
  std::vector<std::string> options;
  std::vector<Diagnostic> diagnostics;
};

BuildError::BuildError(const std::string& summary, std::string log,
                       std::vector<std::string> options, std::vector<Diagnostic> diagnostics)
    : Error{fmt::format("{}:\n{}\noptions: {}", summary, detail::trim(log),
                        detail::join(options, " "))},
      report_{std::make_shared<Report>(
          Report{std::move(log), std::move(options), std::move(diagnostics)})} {}

const std::string& BuildError::log() const noexcept { return report_->log; }

const std::vector<std::string>& BuildError::options() const noexcept { return report_->options; }

const std::vector<Diagnostic>& BuildError::diagnostics() const noexcept {
  return report_->diagnostics;
}

std::string_view to_string(Severity severity) noexcept {
  switch (severity) {
    case Severity::note: return "note";
    case Severity::warning: return "warning";
    case Severity::error: break;
  }
  return "error";
}

}  // namespace kiln
