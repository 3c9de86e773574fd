#pragma once

#include <string_view>

#include "kiln/detail/export.hpp"

namespace kiln::detail {

/// How the library calls kiln-worker, and the descriptor on which it then listens.
inline constexpr std::string_view helper_argument = "--serve";
inline constexpr int helper_descriptor = 3;

}  // namespace kiln::detail

/// The main function of kiln-worker. It sets NVRTC up once, and forks each worker that its host
/// asks for; so workers start at once, and can use each other's precompiled headers.
extern "C" KILN_API int kiln_run_helper();
