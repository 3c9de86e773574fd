// What the manual's fragments of C++ take for granted.

#include <kiln/mpi.hpp>
#include <kiln/python.hpp>

using cudaStream_t = CUstream_st*;
using nvrtcProgram = _nvrtcProgram*;
int nvrtcCompileProgram(nvrtcProgram, int, const char* const*);

namespace app {
const std::map<std::string, std::string>& kernels();
}

extern kiln::Device device;
extern kiln::Stream stream;
extern std::string source;
extern kiln::Program program;
extern kiln::ObjectCode body, user_function;
extern kiln::Kernel kernel, add_source;
extern kiln::LaunchConfig config;
extern kiln::Buffer<float> x, y;
extern kiln::ArrayView<float> u, v, k, next, image, blurred, by_v, by_kappa;
extern kiln::Stencil heat;
extern kiln::BoundStencil step;
extern kiln::TimeLoop loop;
extern int n, nx, ny, count;
extern float *pointer, *their_pointer, *address;
extern const double* host_weights;
extern std::vector<float> host_vector;
extern const char* const* flags;
extern PyObject* object;
