#include "code/readers.hpp"

#include <elf.h>

#include "code/demangle.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"

namespace kiln::detail {

std::optional<CodeType> detect_type(std::string_view bytes) {
  if (bytes.starts_with(ELFMAG)) {
    const auto header = read_at<Elf64_Ehdr>(bytes, 0);
    if (header.e_machine == EM_CUDA) {
      return CodeType::cubin;
    }
    return header.e_type == ET_REL ? std::optional{CodeType::object} : std::nullopt;
  }
  if (bytes.starts_with("\x50\xED\x55\xBA")) {
    return CodeType::fatbin;
  }
  if (bytes.starts_with("\xED\x43\x4E\x7F") || bytes.starts_with("BC\xC0\xDE")) {
    return CodeType::ltoir;
  }
  if (bytes.starts_with("!<arch>\n")) {
    return CodeType::library;
  }
  return looks_like_ptx(bytes) ? std::optional{CodeType::ptx} : std::nullopt;
}

bool is_toolkit_constant(std::string_view symbol) {
  if (symbol.starts_with('$') || symbol.starts_with("__unnamed_") ||
      symbol.starts_with("__cudart_")) {
    return true;
  }
  const std::string demangled = demangle(symbol).value_or("");
  std::string_view name = demangled;
  if (name.starts_with("_INTERNAL_")) {
    take_word(name);
    consume(name, "::");
  }
  // A program may have a namespace `cuda` of its own, but hardly these.
  const std::string_view outermost = take_word(name);
  return is_among(outermost, "cub thrust cooperative_groups __cccl_internal") ||
         (outermost == "cuda" &&
          (name.starts_with("::std::") || name.starts_with("::ptx::") || name.starts_with("::__")));
}

Contents read_contents(CodeType type, std::string_view bytes) {
  switch (type) {
    case CodeType::cubin: return read_cubin(bytes);
    case CodeType::ptx: return read_ptx(bytes);
    case CodeType::fatbin: return read_fatbin(bytes);
    default: return {};
  }
}

}  // namespace kiln::detail
