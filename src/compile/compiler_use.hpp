#pragma once

namespace kiln::detail {

/// Marks a thread's stay in NVRTC or nvJitLink. A child that is forked meanwhile finds their locks
/// and heaps in any state, so there the constructor throws.
class CompilerUse {
 public:
  CompilerUse();
  CompilerUse(const CompilerUse&) = delete;
  CompilerUse& operator=(const CompilerUse&) = delete;
  ~CompilerUse();
};

/// Whether this process is such a child, or descends from one.
bool has_lost_compilers() noexcept;

}  // namespace kiln::detail
