#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/backend.hpp"
#include "kiln/cache.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/object_code.hpp"

namespace kiln {

class Kernel;

enum class SourceType : std::uint8_t { cpp, ptx };

/// Files held in memory: the text, by the name that an `#include` gives.
using Headers = std::map<std::string, std::string>;

/// Options that concern C++ alone have no effect on PTX.
struct ProgramOptions {
  /// The file name in messages. Quoted includes are looked for in its folder.
  std::string name{};
  /// As in "sm_90". By default `KILN_ARCH`, and else the current device's.
  std::string arch{};
  int standard = 17;  ///< 11, 14, 17 or 20; from CUDA 13.3 on also 23.
  std::vector<std::filesystem::path> include_paths{};
  std::vector<std::string> defines{};  ///< Each "NAME" or "NAME=VALUE".
  Headers headers{};                   ///< Found before any file.
  bool fast_math = false;
  bool relocatable = false;  ///< For a `Linker`. LTO-IR always is.
  bool line_info = false;
  bool debug = false;
  int max_registers = 0;  ///< For each thread; 0 leaves it to the compiler.
  bool warnings_as_errors = false;
  std::vector<std::string> extra{};  ///< Raw flags for the back end, one an element.
  std::optional<Cache> cache{};      ///< By default `default_cache()`.
  /// `nvrtc` or `nvcc` alone. By default `KILN_BACKEND`, and else NVRTC, with nvcc for the sources
  /// that NVRTC cannot compile as nvcc would.
  std::optional<Backend> backend{};
  /// The targets of a fatbin, in place of `arch`: "sm_90" for a cubin, "compute_80" for PTX. If
  /// none is PTX, that of the newest target with no suffix is added, for GPUs to come.
  std::vector<std::string> archs{};
};

namespace detail {
struct ProgramState;
}

/// Source text with its options. Immutable: cheap to copy, and any thread may compile it.
class KILN_API Program {
 public:
  explicit Program(std::string source, SourceType type = SourceType::cpp,
                   ProgramOptions options = {});
  /// For C++.
  Program(std::string source, ProgramOptions options)
      : Program{std::move(source), SourceType::cpp, std::move(options)} {}

  /// Reads PTX if the name ends in ".ptx", and else C++. `options.name` defaults to the path.
  static Program from_file(const std::filesystem::path& path, ProgramOptions options = {});

  /// Compiles to a cubin, PTX, LTO-IR or a fatbin. A name expression, such as "saxpy<float>" or
  /// "&table<4>", instantiates a template, and finds it in the result. Throws `CompileError`.
  ObjectCode compile(CodeType type = CodeType::cubin,
                     const std::vector<std::string>& name_expressions = {}) const;

  /// Compiles and loads a kernel, such as "saxpy<float>", for the current device. This program and
  /// its copies remember it, so asking again costs next to nothing. Equal code is loaded once for
  /// the process and shares its variables; a `Module` has its own.
  Kernel kernel(std::string_view name) const;

  /// For C++ NVRTC, unless nvcc has been chosen; `ObjectCode::made_by` tells which did the work.
  /// For PTX, as `Linker::backend`.
  Backend backend() const;
  /// Made on first request. An `nvrtcProgram` has the source and headers, and awaits `flags`.
  NativeHandle handle() const;
  /// What the back end is told in order to make `type`; for a fatbin, one image after another.
  std::vector<std::string> flags(CodeType type = CodeType::cubin) const;

  const std::string& source() const noexcept;
  SourceType source_type() const noexcept;
  const ProgramOptions& options() const noexcept;

 private:
  friend detail::Access;

  detail::Shared<detail::ProgramState> state_;
};

/// The disk space for precompiled headers, in this process and again in each `CompileService`; 0
/// turns them off. Until it is set, `KILN_PCH_MAX_SIZE` decides, and else it is 2 GiB.
KILN_API void set_precompiled_headers_max_size(std::uint64_t bytes) noexcept;

}  // namespace kiln

#endif
