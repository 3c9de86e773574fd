#pragma once

#include <optional>
#include <string_view>

#include "code/code_data.hpp"

// Each reader takes bytes that anyone may have made, and throws FormatError if they are damaged.
namespace kiln::detail {

std::optional<CodeType> detect_type(std::string_view bytes);

/// What code of any type reveals, which for some is nothing.
Contents read_contents(CodeType type, std::string_view bytes);

Contents read_cubin(std::string_view bytes);
Contents read_ptx(std::string_view text);
Contents read_fatbin(std::string_view bytes);

/// The symbols that code defines for other code, and that nothing else may define too.
std::vector<std::string> cubin_definitions(std::string_view bytes);
std::vector<std::string> ptx_definitions(std::string_view text);

/// The functions that code leaves to other code.
std::vector<std::string> cubin_imports(std::string_view bytes);
std::vector<std::string> ptx_imports(std::string_view text);

struct PtxVariable {
  std::string name;
  std::size_t size = 0;
  bool is_used = false;  ///< By code, or by another variable's initializer.
};

/// The variables in global memory that PTX defines or declares.
std::vector<PtxVariable> ptx_variables(std::string_view text);

bool looks_like_ptx(std::string_view text);

}  // namespace kiln::detail
