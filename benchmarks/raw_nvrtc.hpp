#pragma once

#include <kiln/kiln.hpp>

namespace kiln::bench {

/// A file of kernels/, with a constant that makes its code differ from any that a cache has seen.
Program fresh_program(const std::string& file, const Cache& cache);

/// The milliseconds for the least that gets a cubin out of the same NVRTC, with the same flags.
double time_raw_nvrtc(const Program& program);

/// While it lives, each compile costs what the first of its kind does.
struct WithoutPrecompiledHeaders {
  WithoutPrecompiledHeaders() { set_precompiled_headers_max_size(0); }
  WithoutPrecompiledHeaders(const WithoutPrecompiledHeaders&) = delete;
  WithoutPrecompiledHeaders& operator=(const WithoutPrecompiledHeaders&) = delete;
  ~WithoutPrecompiledHeaders() { set_precompiled_headers_max_size(std::uint64_t{2} << 30); }
};

}  // namespace kiln::bench
