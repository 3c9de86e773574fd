/// A kernel may start, and find its place, while the one before it runs. Until this call it must
/// write nothing, and read nothing that that one writes. After it the next kernel may start.
__device__ __forceinline__ void await_turn() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
