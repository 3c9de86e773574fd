#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

struct Case {
  const char* name;
  const char* source;
  std::vector<std::string> kernels;
  int passes = 1;
  std::vector<std::string> expressions{};
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

const std::vector<Case>& cases() {
  static const std::vector<Case> all{
      {"ExternC",
       R"(extern "C" __global__ void k(float* o, int a, float b, long long c, double d) {})",
       {"k(float*, int, float, long long, double)"}},
      {"Blocks", R"(extern "C" { namespace a::b { __global__ void k(char c) {} } })", {"k(char)"}},
      {"Aliases",
       R"(typedef double real; using index = unsigned;
         extern "C" __global__ void k(const real* __restrict__ x, index i, real rows[][4]) {})",
       {"k(const double*, unsigned int, double (*) [4])"}},
      {"Attributes",
       R"(struct S { int a; }; extern "C" void __global__ __launch_bounds__(64, 2)
         k(const __grid_constant__ S s, int n = int{1 < 2}) {})",
       {"k(S, int)"}},
      {"NoParameters", R"(extern "C" __global__ void k(void) {})", {"k()"}},
      {"Overloads",
       R"(struct A { char c[3]; }; __global__ void k(A* a, int = 1) {}
         __global__ void k(const __grid_constant__ A a) {})",
       {"k(A)", "k(A*, int)"}},
      {"DeclaredThenDefined",
       R"(namespace n { struct S { int a; }; __global__ void k(S*); }
         __global__ void elsewhere(int); __global__ void n::k(S* s) {})",
       {"n::k(n::S*)"}},
      {"Instances",
       R"(struct S { int a; }; template <class T, int N = 2> __global__ void k(T* x) {}
         template __global__ void k<S>(S*); template __global__ void k(float*);)",
       {"k<S, 2>(S*)", "k<float, 2>(float*)"}},
      {"DependentTypes",
       R"(template <class T> struct Wide { using type = double; };
         template <class T> __global__ void k(typename Wide<T>::type* x, T y) {})",
       {"k<float>(double*, float)"},
       1,
       {"k<float>"}},
      {"Conditionals",
       R"(#ifdef WIDE
         extern "C" __global__ void k(double* x) {
         #else
         extern "C" __global__ void k(float* x) {
         #endif
         }
         #if 0
         namespace gone { __global__ void absent(Unknown) {} } it's not code
         #endif)",
       {"k(float*)"}},
      {"Decoys",
       R"raw(// __global__ void comment(int) {}
         __device__ const char* text = R"x(" __global__ void quoted() {} )x"; /* { */
         #define UNUSED __global__ void defined() {}
         extern "C" __global__ void k(char c = '}', int n = 1'000) {} // \)raw",
       {"k(char, int)"}},
      {"HostileMacros",
       R"(extern "C" __global__ void k(short s) {}
         #define T 1
         #define value 2
         #define type 3
         #define key 4)",
       {"k(short)"}},
      {"RenamedByAMacro",
       "#define k k2\nextern \"C\" __global__ void k(float f) {}",
       {"k2(float)"}},
      {"HiddenByAMacro",
       R"(#define DEFINE(T) extern "C" __global__ void fill_##T(T* x, T v) {}
         namespace n { DEFINE(int) DEFINE(
           float) })",
       {"fill_float(float*, float)", "fill_int(int*, int)"}},
      {"HiddenButNamed",
       "#define KERNEL extern \"C\" __global__\nKERNEL void k(float f) {}",
       {"k(float)"},
       1,
       {"k"}},
  };
  return all;
}

class Signatures : public ::testing::TestWithParam<Case> {};

TEST_P(Signatures, AreExactInEveryOutputAndAfterALink) {
  const Case& each = GetParam();
  for (const CodeType type : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const CapturedLog log;
    const ObjectCode code = compile(each.source, type, each.expressions, {.relocatable = true});
    EXPECT_THAT(signatures(code), ::testing::UnorderedElementsAreArray(each.kernels))
        << to_string(type);
    EXPECT_EQ(log.count("running NVRTC"), each.passes) << to_string(type);
    EXPECT_THAT(code.log(), Not(HasSubstr("kiln")));

    const ObjectCode linked = Linker{{code}, {.arch = "sm_90"}}.link();
    ASSERT_EQ(linked.kernels().size(), code.kernels().size()) << to_string(type);
    for (const KernelInfo& kernel : linked.kernels()) {
      EXPECT_EQ(kernel.signature, code.kernel_info(to_string(kernel)).signature);
      for (const Parameter& parameter : kernel.signature.parameters) {
        EXPECT_NE(parameter.type.kind, TypeKind::unknown);
        EXPECT_TRUE(parameter.type.kind != TypeKind::pointer || parameter.pointee.size > 0);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Signatures, ::testing::ValuesIn(cases()),
                         ::testing::PrintToStringParamName());

TEST(Signature, HasKindsSizesAndNames) {
  const ObjectCode code = compile(R"(
    #include <cuda_fp16.h>
    struct Hidden; enum class Mode : unsigned short {};
    extern "C" __global__ void k(Mode mode, const volatile __half* in, Hidden*, float3 const at) {})",
                                  CodeType::cubin, {}, {.standard = 11});
  using enum TypeKind;
  EXPECT_THAT(
      code.kernel_info("k").signature.parameters,
      ElementsAre(
          Parameter{"mode", {unsigned_integer, 2, "Mode"}},
          Parameter{"in", {pointer, 8, "const volatile __half*"}, {floating, 2, "__half"}, true},
          Parameter{"", {pointer, 8, "Hidden*"}, {structure, 0, "Hidden"}},
          Parameter{"at", {structure, 12, "float3"}}));
}

TEST(Signature, OfAKernelInAHeaderTakesOnePass) {
  const TemporaryFolder folder;
  folder.write("lib/a.cuh", "#ifndef A\n#define A\n#include \"b.cuh\"\n#endif\n");
  folder.write("lib/b.cuh", "extern \"C\" __global__ void on_disk(float x) {}");
  const CapturedLog log;
  const ObjectCode code =
      compile("namespace n {\n#include <a.cuh>\n}\n#include \"m.cuh\"", CodeType::cubin, {},
              {.include_paths = {folder / "lib"},
               .headers = {{"m.cuh", "extern \"C\" __global__ void in_memory(int x) {}"}}});
  EXPECT_THAT(signatures(code), ElementsAre("in_memory(int)", "on_disk(float)"));
  EXPECT_EQ(log.count("running NVRTC"), 1);
}

TEST(Signature, ThatTheSymbolSpellsTakesOnePassEvenIfHidden) {
  const CapturedLog log;
  const ObjectCode code = compile("#define KERNEL __global__\nKERNEL void k(const float* in) {}");
  EXPECT_EQ(code.kernel_info("k").signature.parameters.at(0).name, "in");
  EXPECT_EQ(log.count("running NVRTC"), 1);
}

TEST(Signature, AProbeThatFailsCostsNoOtherKernelItsOwn) {
  const ObjectCode code = compile(R"(
    template <class T> struct Never { static_assert(sizeof(T) == 0, "instantiated"); };
    __global__ void odd(Never<int>* x) {}
    extern "C" __global__ void k(float f) {})");
  EXPECT_THAT(signatures(code), ElementsAre("k(float)", "odd(Never<int>*)"));
}

}  // namespace
}  // namespace kiln::test
