// The back end defines COMBINE.
extern "C" __device__ float combine(float a, float b) { return COMBINE; }
