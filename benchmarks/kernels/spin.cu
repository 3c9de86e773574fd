// Keeps a stream busy.
__device__ unsigned long long now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__global__ void spin(unsigned long long nanoseconds) {
  for (const auto start = now(); now() - start < nanoseconds;) {
  }
}
