#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// The messages in a log of NVRTC, nvcc, its host compiler, ptxas, nvJitLink or the driver's
/// linker.
std::vector<Diagnostic> parse_diagnostics(std::string_view log);

std::vector<Diagnostic> errors_in(std::string_view log);

/// Formats `diagnostic` as NVRTC would print it.
std::string to_log(const Diagnostic& diagnostic);

bool is_failed_assertion(const Diagnostic& error);
/// Whether the error is about a name that is undeclared, or a type that is incomplete.
bool lacks_a_name(const Diagnostic& error);
bool is_from_ptxas(const Diagnostic& error, const std::string& log);
/// The name that an error says `std` lacks, if any.
std::string_view missing_from_std(const Diagnostic& error);

/// An NVRTC log without the paragraphs that `is_unwanted` picks.
std::string without_messages(std::string_view log,
                             const std::function<bool(std::string_view)>& is_unwanted);

/// Takes the front end's first message off `log`, with the lines that it quotes.
std::string_view take_message(std::string_view& log);

}  // namespace kiln::detail
