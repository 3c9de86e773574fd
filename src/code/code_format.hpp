#pragma once

#include <string>
#include <string_view>

#include "code/code_data.hpp"
#include "support/bytes.hpp"

// The saved form of ObjectCode, which docs/formats.md lays out. Users keep these files, so a
// change needs a new version, a reader for the old one, and a new golden file in tests/data/.
namespace kiln::detail {

void put_diagnostic(ByteWriter& writer, const Diagnostic& diagnostic);
Diagnostic get_diagnostic(ByteReader& reader);

bool is_saved_code(std::string_view bytes);
std::string encode_code(const CodeData& data);
/// Throws `FormatError`.
CodeData decode_code(std::string_view bytes);

}  // namespace kiln::detail
