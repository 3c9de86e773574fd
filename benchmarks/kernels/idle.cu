// Takes saxpy's arguments and does nothing, so that its time is all the launch's.
extern "C" __global__ void idle(float, const float*, float*, int) {}
