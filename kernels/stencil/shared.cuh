// A block's shared memory, and copies into it that go on while the thread works.

#ifdef __CUDACC__
__device__ inline void* shared_memory() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return shared_bytes;
}
#endif

/// Starts an asynchronous copy of 4, 8 or 16 bytes to shared memory. Before sm_80 the copy is done
/// at once.
template <class Unit>
__device__ __forceinline__ void start_copy(const void* from, Unit* to) {
#if __CUDA_ARCH__ >= 800
  const auto address = unsigned(__cvta_generic_to_shared(to));
  if constexpr (sizeof(Unit) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                 "n"(sizeof(Unit))
                 : "memory");
  }
#else
  *to = *static_cast<const Unit*>(from);
#endif
}

/// Commits the thread's copies since the last call, as one group.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;");
#endif
}

/// Waits for all the thread's groups but the last `pending`.
template <int pending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}
