// A weighted table of a polynomial, which is linked into the kernel, saved and loaded: all in C99.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <cuda_runtime_api.h>
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* const header_name = "axis.cuh";
static const char* const header_text = "struct Axis { double first, step; };";
static const char* const body_source =
    "#include \"axis.cuh\"\n"
    "__device__ double polynomial(double x);\n"
    "__global__ void table(Axis axis, const float* weights, double offset, double* out) {\n"
    "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  out[i] = offset + weights[i] * polynomial(axis.first + i * axis.step); }";
static const char* const horner_source =
    "__constant__ double coefficients[TERMS];\n"
    "__device__ double polynomial(double x) {\n"
    "  double sum = 0;\n"
    "  for (int i = 0; i < TERMS; ++i) sum = sum * x + coefficients[i];\n"
    "  return sum; }";
static const char* const saw_source =
    "template <class T> __global__ void saw(T* out, int first, unsigned period) {\n"
    "  out[threadIdx.x] = first + int(threadIdx.x % period); }";
enum { count = 256 };

static void require(int holds, const char* message) {
  if (!holds) {
    fprintf(stderr, "polynomial: %s\n", message);
    exit(1);
  }
}

static void check(kiln_status status) { require(status == KILN_OK, kiln_error_message()); }
static void check_cuda(cudaError_t error) { require(!error, cudaGetErrorString(error)); }

static void print(int32_t level, const char* message, void* file) {
  if (level >= KILN_LOG_WARNING) {
    fprintf(file, "polynomial: Kiln %s warns: %s\n", kiln_version(), message);
  }
}

static kiln_status compile(const char* source, const char* arch, kiln_code** code) {
  const char* const define = "TERMS=4";
  const kiln_program_options options = {
      .size = sizeof options,
      .name = "part.cu",
      .arch = arch,
      .backend = "nvrtc",
      .flags = KILN_OPTION_RELOCATABLE | KILN_OPTION_WARNINGS_AS_ERRORS,
      .defines = {&define, 1},
      .header_names = {&header_name, 1},
      .header_texts = {&header_text, 1}};
  kiln_program* program = NULL;
  check(kiln_program_create(source, &options, &program));
  const kiln_status status = kiln_compile(program, KILN_LTOIR, NULL, 0, code);
  kiln_program_release(program);
  return status;
}

static kiln_code* build(const char* arch) {
  kiln_code *parts[2] = {NULL, NULL}, *linked = NULL, *loaded = NULL, *copy = NULL;
  require(compile("__device__ int f() { return width; }", arch, parts) == KILN_ERROR_COMPILE,
          "an undefined name compiled");
  require(strstr(kiln_error_log(), "width") && !kiln_error_driver_code(), "the wrong error");
  check(compile(body_source, arch, &parts[0]));
  check(compile(horner_source, arch, &parts[1]));
  require(!*kiln_code_log(parts[0]), "a clean compile has a log");
  const kiln_linker_options options = {
      .size = sizeof options, .arch = arch, .flags = KILN_OPTION_LTO};
  check(kiln_link(parts, 2, &options, KILN_CUBIN, &linked));

  char path[] = "/tmp/polynomial-XXXXXX";
  require(close(mkstemp(path)) == 0, "no temporary file");
  const int failed = kiln_code_save(linked, path) || kiln_code_from_file(path, &loaded);
  remove(path);
  require(!failed, kiln_error_message());
  const void* bytes = NULL;
  size_t size = 0;
  check(kiln_code_serialize(loaded, &bytes, &size));
  check(kiln_code_from_bytes(bytes, size, &copy));
  kiln_code_release(parts[0]);
  kiln_code_release(parts[1]);
  kiln_code_release(linked);
  kiln_code_release(loaded);
  require(memcmp(kiln_code_bytes(copy, &size), "\177ELF", 4) == 0, "the code is no cubin");
  require(kiln_code_kernel_count(copy) == 1, "not one kernel");
  const char* signature = kiln_code_kernel_signature(copy, 0);
  require(strcmp(signature, "table(Axis, const float*, double, double*)") == 0, signature);
  return copy;
}

int main(void) {
  setenv("KILN_CACHE", "off", 1);
  check(kiln_set_log_handler(print, stderr));
  int devices = 0;
  const int has_gpu = cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
  kiln_code* code = build(has_gpu ? NULL : "sm_90");
  if (!has_gpu) {
    kiln_code_release(code);
    return 77;
  }

  const double coefficients[] = {2, -3, 0.5, 7}, axis[] = {-2, 1.0 / 64};
  void *weights = NULL, *out = NULL, *variable = NULL;
  double values[count];
  size_t size = 0;
  kiln_program* program = NULL;
  kiln_kernel *saw = NULL, *table = NULL;
  check_cuda(cudaMalloc(&weights, count * sizeof(float)));
  check_cuda(cudaMalloc(&out, sizeof values));
  check(kiln_program_create(saw_source, NULL, &program));
  check(kiln_program_kernel(program, "saw<float>", &saw));
  check(kiln_code_kernel(code, "table", &table));
  kiln_program_release(program);
  kiln_code_release(code);
  check(kiln_kernel_variable(table, NULL, "coefficients", &variable, &size));
  check_cuda(cudaMemcpy(variable, coefficients, sizeof coefficients, cudaMemcpyHostToDevice));

  const kiln_launch_config one = {.size = sizeof one, .grid = {1}, .block = {count}};
  const kiln_launch_config four = {.size = sizeof four, .grid = {4}, .block = {count / 4}};
  kiln_argument of_saw[] = {kiln_array(weights, KILN_FLOAT64), kiln_int(-2), kiln_uint(5)};
  require(kiln_launch(NULL, &one, saw, of_saw, 3) == KILN_ERROR_ARGUMENT, "doubles went as floats");
  of_saw[0] = kiln_array(weights, KILN_FLOAT32);
  check(kiln_launch(NULL, &one, saw, of_saw, 3));
  const kiln_argument of_table[] = {kiln_struct(axis, sizeof axis),
                                    kiln_const_array(weights, KILN_FLOAT32), kiln_real(0.25),
                                    kiln_array(out, KILN_ANY)};
  check(kiln_launch(NULL, &four, table, of_table, 4));
  check_cuda(cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost));
  check_cuda(cudaFree(weights));
  check_cuda(cudaFree(out));
  kiln_kernel_release(saw);
  kiln_kernel_release(table);
  for (int i = 0; i < count; ++i) {  // Every value is exact in a double.
    const double x = axis[0] + i * axis[1], y = 2 * x * x * x - 3 * x * x + 0.5 * x + 7;
    require(values[i] == 0.25 + (i % 5 - 2) * y, "the table differs from the host's");
  }
  require(size == sizeof coefficients, "the variable has the wrong size");
  return 0;
}
