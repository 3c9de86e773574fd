// Programs that nvcc refuses, and that must stay refused. Each starts at "//// Name: text", where
// the message must hold the text.

//// ReadsAHostVariable: program.cu(2): error: a host variable "gain"
float gain = 2;
__global__ void k(float* o) { *o *= gain; }

//// WritesAHostArrayBesideAHelper: a host variable "table"
#include <cmath>
static float table[4];
int helper() { return 1; }
__device__ void f(int i) { table[i] = 1; }
__global__ void k(int i) { f(i); }

//// ReadsAHostVariableInATemplate: a host variable "gain"
float gain = 2;
template <class T> __global__ void k(T* o) { *o *= gain; }
template __global__ void k<float>(float*);

//// ReadsAHostMember: a host variable "S::count"
struct S { static int count; };
int S::count = 1;
__global__ void k(int* o) { *o = S::count; }

//// CallsAHostFunction: helper is a host function
inline int helper(int x) { return x + 1; }
__global__ void k(int* o) { *o = helper(*o); }

//// CallsAStaticHostFunction: helper
static int helper(int x) { return x + 1; }
__global__ void k(int* o) { *o = helper(*o); }

//// CallsAHostMember: P::bytes() const is a host function
struct P { int n; int bytes() const { return 4 * n; } };
__global__ void k(int* o, P p) { *o = p.bytes(); }

//// CallsAHostTemplate: is a host function
template <class T> T twice(T x) { return 2 * x; }
__global__ void k(int* o) { *o = twice(*o); }

//// CallsAHostConstructor: is a host function
struct P { int n; P(int m) : n(m) {} };
__global__ void k(int* o) { *o = P(*o).n; }

//// CallsAFunctionMarkedHost: is a host function
__host__ int helper() { return 1; }
__global__ void k(int* o) { *o = helper(); }

//// CallsTheHostsLibrary: strlen
#include <string.h>
__global__ void k(char* s) { *s = strlen(s); }

//// ReadsAnExternalHostConstant: a host variable "width"
extern const int width;
__global__ void k(int* o) { *o = width; }

//// HasATypoInASpecialisation: uint8
#include <cstdint>
template <class T> struct W { static constexpr int v = 1; };
template <> struct W<std::uint8> { static constexpr int v = 2; };
__global__ void k(int* o) { *o = W<std::uint8_t>::v; }

//// CallsAHostFunctionAfterOneThatDerailsTheParser: is a host function
#include <vector>
std::vector<int> all() { return {}; }
int helper() { return 1; }
__global__ void k(int* o) { *o = helper(); }

//// UsesAHostContainer: for the host alone
#include <vector>
__global__ void k(int* o) { std::vector<int> v(2); *o = v[0]; }

//// UsesATypeThatNvccDoesNotSupply: uint32_t
__global__ void k(uint32_t* o) {}

//// UsesAMacroThatNvccDoesNotSupply: FLT_MAX
__global__ void k(float* o) { *o = FLT_MAX; }

//// IncludesAMissingHeader: no_such.h
#include <cmath>
#include <no_such.h>

//// HasAnErrorAfterStandardHeaders: program.cu(4): error: identifier "oops"
#include <cmath>
#include <cstdint>
int helper() { return INT_MAX; }
__global__ void k(int* o) { *o = oops; }

//// RedefinesATypeOfAHeader: int64_t
#include <stdint.h>
typedef long long int64_t;
__global__ void k(int64_t* o) {}
