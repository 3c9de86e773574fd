#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <optional>
#include <string>
#include <vector>

#include "kiln/backend.hpp"
#include "kiln/cache.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/object_code.hpp"

namespace kiln {

struct LinkerOptions {
  std::string name{};  ///< The result's name, for messages.
  /// As in "sm_90". By default `KILN_ARCH`, and else the current device's; either becomes sm_90a or
  /// the like if an input was made for that. With neither, it is the one target of all inputs.
  std::string arch{};
  /// Optimises across the inputs. LTO-IR turns it on, and cubins and PTX alone turn it off.
  bool lto = false;
  /// Under LTO, drops all other kernels, which saves compiling them. Empty keeps all.
  std::vector<std::string> kernels_used{};
  /// Under LTO, drops variables that no kernel uses, even if the host would.
  bool drop_unused_variables = false;
  bool fast_math = false;  ///< Under LTO.
  bool line_info = false;
  bool debug = false;
  int max_registers = 0;  ///< For each thread; 0 leaves it to the linker.
  /// By default nvJitLink, or the driver's linker where that is missing.
  std::optional<Backend> backend{};
  std::vector<std::string> extra{};  ///< Raw flags for nvJitLink, one an element.
  std::optional<Cache> cache{};      ///< By default `default_cache()`.
};

namespace detail {
struct LinkerState;
}

/// Relocatable code with the options to link it. Immutable: cheap to copy, and any thread may link.
class KILN_API Linker {
 public:
  explicit Linker(std::vector<ObjectCode> inputs, LinkerOptions options = {});

  /// Links to a cubin or, under LTO, to PTX. The inputs' name expressions and signatures carry
  /// over. Throws `LinkError`.
  ObjectCode link(CodeType type = CodeType::cubin) const;

  Backend backend() const;
  /// Made on first request: set up for a cubin, with every input added, and not completed.
  NativeHandle handle() const;
  /// What the back end is told in order to make `type`, in nvJitLink's spelling.
  std::vector<std::string> flags(CodeType type = CodeType::cubin) const;

  const std::vector<ObjectCode>& inputs() const noexcept;
  const LinkerOptions& options() const noexcept;

 private:
  detail::Shared<detail::LinkerState> state_;
};

}  // namespace kiln

#endif
