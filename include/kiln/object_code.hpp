#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/diagnostic.hpp"
#include "kiln/kernel_info.hpp"

namespace kiln {

enum class CodeType : std::uint8_t { cubin, ptx, ltoir, fatbin, object, library };

KILN_API std::string_view to_string(CodeType type) noexcept;

/// What does a `Program`'s or a `Linker`'s work. Later releases may add more.
enum class Backend : std::uint8_t { nvrtc, nvjitlink, driver, nvcc };

KILN_API std::string_view to_string(Backend backend) noexcept;

/// Where a compile or link found its result. `miss` means that it did the work.
enum class CacheOrigin : std::uint8_t { miss, memory, disk, remote };

KILN_API std::string_view to_string(CacheOrigin origin) noexcept;

namespace detail {
struct CodeData;
}

/// Device code, and what is known of it. An immutable value: cheap to copy, safe to share between
/// threads, and in no need of a GPU.
class KILN_API ObjectCode {
 public:
  /// Copies code of any `CodeType`, or what `serialize` made. The content tells which; `expected`
  /// only checks it. `name` is for messages.
  static ObjectCode from_bytes(std::span<const std::byte> bytes,
                               std::optional<CodeType> expected = {}, std::string_view name = {});
  /// The same for an array that is built into the program, as by `kiln_add_fatbin`.
  static ObjectCode from_bytes(const void* bytes, std::size_t size) {
    return from_bytes({static_cast<const std::byte*>(bytes), size});
  }
  static ObjectCode from_ptx(std::string_view text, std::string_view name = {});
  /// Reads code of any `CodeType`, or what `save` wrote.
  static ObjectCode from_file(const std::filesystem::path& path,
                              std::optional<CodeType> expected = {});

  /// The code with its names, signatures and log, in a checksummed form that later releases read.
  std::vector<std::byte> serialize() const;
  /// Writes `serialize()` to `path`, replacing it whole or not at all.
  void save(const std::filesystem::path& path) const;
  /// Writes the bare code to `path`, for other tools.
  void save_bare(const std::filesystem::path& path) const;

  CodeType type() const noexcept;
  const std::string& name() const noexcept;
  /// The target, as in "sm_90". Empty if the code does not say, or holds several.
  const std::string& arch() const noexcept;
  std::span<const std::byte> bytes() const noexcept;
  /// The text of PTX. Throws for any other type.
  std::string_view text() const;

  /// What the compiler or linker printed.
  const std::string& log() const noexcept;
  const std::vector<Diagnostic>& diagnostics() const noexcept;

  /// Nothing for code from elsewhere, and for code that Kiln 0.1 saved.
  std::optional<Backend> made_by() const noexcept;

  /// No part of the value: it is not compared or saved.
  CacheOrigin origin() const noexcept { return origin_; }

  /// Sorted by name. Empty for code from elsewhere that does not reveal its kernels.
  const std::vector<KernelInfo>& kernels() const noexcept;
  /// Finds a kernel by name expression, name or symbol; an overload, as "twin(float*)".
  const KernelInfo& kernel_info(std::string_view name) const;
  /// The symbol of a kernel or variable, found as `kernel_info` finds it.
  const std::string& lowered_name(std::string_view name) const;

  /// Whether the two have equal content.
  bool operator==(const ObjectCode& other) const noexcept;

 private:
  friend detail::Access;
  ObjectCode(std::shared_ptr<const detail::CodeData> data, CacheOrigin origin)
      : state_{std::move(data)}, origin_{origin} {}

  detail::Shared<const detail::CodeData> state_;
  CacheOrigin origin_;
};

}  // namespace kiln

#endif
