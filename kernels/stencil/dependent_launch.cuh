/// With a programmatic dependent launch, a kernel may start and compute its indices while the
/// previous one still runs. Until this call it must write nothing, and read nothing that the
/// previous kernel writes. After it the next kernel may start.
__device__ __forceinline__ void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
