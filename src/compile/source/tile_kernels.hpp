#pragma once

#include <string_view>

#include "compile/request.hpp"

namespace kiln::detail {

inline constexpr std::string_view tile_kernel_keyword = "__tile_global__";

/// Throws `CompileError` if preprocessed `text` has a tile kernel, which no cubin would hold.
void refuse_tile_kernels(std::string_view text, const CompileRequest& request);

}  // namespace kiln::detail
