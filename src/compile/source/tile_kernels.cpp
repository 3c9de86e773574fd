#include "compile/source/tile_kernels.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compile/diagnostics.hpp"
#include "compile/source/lexer.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {

void refuse_tile_kernels(std::string_view text, const CompileRequest& request) {
  const auto drops_them = [](const Flag& flag) { return flag.text.ends_with("-simt-only"); };
  if (!contains(text, "tile_global") || std::ranges::any_of(request.flags, drops_them)) {
    return;
  }
  // A compiler that knows the keyword has made an attribute of it.
  const Tokens tokens = tokens_of(text);
  const Tokens attribute{"__attribute__", "(", "(", "tile_global"};
  if (std::ranges::count(tokens, tile_kernel_keyword) == 0 &&
      std::ranges::search(tokens, attribute).empty()) {
    return;
  }
  const Diagnostic error{
      .severity = Severity::error,
      .message =
          fmt::format("{} has a tile kernel ({}), which compiles to Tile IR, and Kiln cannot "
                      "launch that. Leave it out, as with #ifdef __CUDACC_TILE__",
                      request.name, tile_kernel_keyword)};
  throw CompileError{
      "cannot compile " + request.name, to_log(error), spell(request.flags), {error}};
}

}  // namespace kiln::detail
