#pragma once

namespace kiln::detail {

/// Marks, for its lifetime, that this thread is inside NVRTC or nvJitLink. A child that is forked
/// meanwhile finds their locks and heaps in any state, so in that child the constructor throws.
class CompilerUse {
 public:
  CompilerUse();
  CompilerUse(const CompilerUse&) = delete;
  CompilerUse& operator=(const CompilerUse&) = delete;
  ~CompilerUse();
};

/// Whether this process, or an ancestor, was forked while a `CompilerUse` was alive.
bool has_lost_compilers() noexcept;

}  // namespace kiln::detail
