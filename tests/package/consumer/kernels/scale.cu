#include "lib/real.cuh"

extern "C" __global__ void scale(real* x, real by) { *x *= by; }
