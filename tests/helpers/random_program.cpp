#include "helpers/random_program.hpp"

#include <array>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

namespace kiln::test {
namespace {

using Choices = std::initializer_list<std::string_view>;

/// Writes declarations from patterns. In those, `@` is the declaration's number, `$T` an earlier
/// type, `$N` a small number and `$H` a statement for the host.
class ProgramWriter {
 public:
  explicit ProgramWriter(unsigned seed) : random_{seed}, may_need_nvcc_{seed % 3 == 0} {}

  std::string write() {
    static constexpr std::array kinds{&ProgramWriter::add_class,     &ProgramWriter::add_class,
                                      &ProgramWriter::add_overloads, &ProgramWriter::add_trait,
                                      &ProgramWriter::add_assertion, &ProgramWriter::add_macro,
                                      &ProgramWriter::add_variable,  &ProgramWriter::add_kernel};
    const unsigned faulty = one_in(4) ? below(count) : count;
    for (number_ = 0; number_ < count; ++number_) {
      const bool is_in_namespace = one_in(4);
      text_ += is_in_namespace ? "inline namespace lib {\n" : "";
      (this->*(number_ == faulty ? &ProgramWriter::add_fault : kinds.at(below(kinds.size()))))();
      text_ += is_in_namespace ? "}\n" : "";
    }
    return includes() + "#define BOTH __host__ __device__\n" +
           "template <int N> struct Tag { char size[N]; };\n" + text_ +
           "__device__ long long facts[] = {" + facts_ + "-1};\nint main() {\n" + main_ + "}\n";
  }

 private:
  static constexpr unsigned count = 9;

  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
  bool one_in(unsigned odds) { return below(odds) == 0; }
  /// For what is known to be beyond NVRTC.
  bool rarely(unsigned odds) { return may_need_nvcc_ && one_in(odds); }
  std::string pick(Choices choices) { return std::string{choices.begin()[below(choices.size())]}; }

  std::string fill(std::string_view pattern) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '$') {
        text += pattern[at] == '@' ? std::to_string(number_) : std::string{pattern[at]};
      } else if (pattern[++at] == 'T') {
        text += types_.at(below(types_.size()));
      } else if (pattern[at] == 'N') {
        text += std::to_string(1 + below(9));
      } else {
        text += pick({"", "std::cout << \"}\";", "std::vector<int> all(3);", "fflush(stderr);",
                      "try { throw 1; } catch (...) {}", "cudaDeviceSynchronize();"});
      }
    }
    return text;
  }

  void add(std::string_view pattern) { text_ += fill(pattern) + "\n"; }
  void add_some(unsigned odds, Choices patterns) {
    for (const std::string_view pattern : patterns) {
      text_ += one_in(odds) ? fill(pattern) + "\n" : "";
    }
  }
  void add_fact(std::string_view pattern) { facts_ += fill(pattern) + ",\n"; }
  void add_to_main(std::string_view pattern) { main_ += fill(pattern) + "\n"; }

  void add_class() {
    const bool is_packed = one_in(6);
    const bool has_host_member = one_in(5);
    add(is_packed ? "#pragma pack(push, 2)" : "");
    add(pick({"struct C@ {", "struct alignas(16) C@ {", "class C@ : public Tag<$N> { public:"}));
    add_some(
        4, {"  $T a;", "  $T b[$N];", "  unsigned bits : $N;", "  static int count;",
            "  static constexpr int limit = $N;", "  int (*call)(int);", "  enum { e = $N } kind;",
            "  union { float f; $T* p; };", "  int size() const { $H return $N; }",
            "  std::string name() const { return \"\"; }", "  C@() { $H }",
            "  template <class T> auto as() const { return T($N); }",
            "  BOTH int get() const { return $N; }",
            "  friend std::ostream& operator<<(std::ostream& out, const C@&) { return out; }"});
    add_some(8,
             {"  virtual void run() { $H }", "  virtual std::string label() const { return {}; }"});
    add(has_host_member ? pick({"  std::function<float(float)> on_host;", "  std::string text;",
                                "  std::vector<$T*> all;", "  timeval began;"})
                        : "");
    add("  char last; };");
    add(is_packed ? "#pragma pack(pop)" : "");
    if (!has_host_member) {
      types_.push_back(fill("C@"));
    }
    if (has_host_member ? rarely(2) : !one_in(5)) {
      add_fact("sizeof(C@), alignof(C@)");
    }
  }

  void add_overloads() {
    add(rarely(3) ? "BOTH Tag<10> f@(...);" : "BOTH inline Tag<10> f@(...) { return {}; }");
    for (const char* type : {"int", "void*", "double*", "const Tag<1>&"}) {
      const std::string head = std::string{"f@("} + type + ")";
      add(pick({"", "inline Tag<$N> " + head + " { $H return {}; }",
                "BOTH inline Tag<$N> " + head + " { return {}; }",
                "static auto " + head + " { return Tag<$N>{}; }",
                "constexpr Tag<$N> " + head + " { return {}; }", "Tag<$N> " + head + ";"}));
    }
    add_some(4, {"template <class T> Tag<sizeof(T)> f@(T*) { $H return {}; }"});
    add(rarely(6) ? "BOTH Tag<11> f@(std::vector<float>::size_type);" : "");
    add_fact(
        "sizeof(f@(Tag<1>{})), sizeof(f@(1)), sizeof(f@(2.0)), sizeof(f@((double*)0)),"
        " sizeof(f@((char*)0))");
  }

  void add_trait() {
    add("template <class T> struct W@ { static constexpr long v = 10; };");
    add("template <class T> constexpr long v@ = 20;");
    add_some(2, {"template <> struct W@<std::uint8_t> { static constexpr long v = $N; };",
                 "template <class T> struct W@<T*> { enum { v = $N }; static void f() { $H } };",
                 "template <class T> struct W@<std::vector<T>> { static const long v = $N; };",
                 "template <> constexpr long v@<int> = sizeof($T);"});
    add(rarely(4) ? "template <> constexpr long v@<float> = std::chrono::seconds::period::den;"
                  : "");
    add_fact("W@<unsigned char>::v, W@<$T*>::v, v@<int>, v@<float>");
  }

  void assert_that(const std::string& condition) {
    const std::string assertion = "static_assert(" + condition + ", \"std::\");";
    switch (below(may_need_nvcc_ || condition.ends_with("== 0") ? 5 : 3)) {
      case 0: add("namespace n@ { using T = $T; " + assertion + " }"); break;
      case 1: add("struct A@ { using T = $T; " + assertion + " std::string f(); };"); break;
      case 2:
        add("template <class T> struct A@ { " + assertion + " };");
        add_fact("sizeof(A@<$T>)");
        break;
      case 3: add("inline void a@() { using T = $T; " + assertion + " $H }"); break;
      default: add("template <class T> void a@() { " + assertion + " }"); add_to_main("a@<$T>();");
    }
  }

  void add_assertion() { assert_that(pick({"sizeof(T) > 0", "!std::is_void<T>::value"})); }

  void add_macro() {
    add("#if " + pick({"defined(__linux__)", "defined(_WIN32)", "defined(__CUDA_ARCH__)",
                       "__has_include(<vector>)", "__cplusplus > 201402L", "defined(__GNUC__)",
                       "defined(INT_MAX)", "defined(__SIZEOF_INT128__)", "defined(M_PI)",
                       rarely(1) ? "__has_include(<sys/epoll.h>)" : "defined(__GLIBC__)"}));
    add("#define M@ $N\n#else\n#define M@ 1$N\n#endif");
    add(rarely(4)
            ? "#pragma push_macro(\"M@\")\n#undef M@\n#define M@ 30\n#pragma pop_macro(\"M@\")"
            : "");
    add_some(2, {"#define HELPER@(name) int name() { $H return M@; }\nHELPER@(h@)",
                 "#define KERNEL@(T) extern \"C\" __global__ void m@_##T(T*) {}\nKERNEL@(int)"});
    add_fact("M@");
  }

  void add_variable() {
    add(pick({"static $T g@[$N000];", "static Tag<$N000> g@[][3] = {{}, {}};", "const int g@ = $N;",
              "static const double g@[4096] = {$N};", "int g@ = std::rand(), other@;",
              "extern const $T g@;", "thread_local long g@;", "auto g@ = $N.0;",
              "const int g@ = std::rand();", "int (*g@[$N])(int);"}));
    add_some(3, {"std::vector<int> all@($N);", "static const std::string name@ = \"x\";"});
    add_some(3, {"__device__ int on_device@[$N];"});
    if (one_in(2)) {
      add_fact("sizeof(g@)");
    }
  }

  void add_kernel() {
    if (one_in(2)) {
      add("__global__ void k@($T* x, Tag<$N> tag) { *(char*)x = tag.size[0]; }");
      add_to_main("k@<<<1, 1>>>(nullptr, {});");
      return;
    }
    add("template <class T> __global__ void k@(T*) {}");
    add_some(2, {"template __global__ void k@(float*);", "template <> __global__ void k@(bool*) {}",
                 "template <class T> void run@() { k@<T><<<1, 1>>>(nullptr); }\nint both@();"});
    add_some(6, {"struct Runner@ { void go() { k@<<<1, 1>>>(($T*)0); } };"});
    if (text_.find(fill("run@")) != std::string::npos && one_in(2)) {
      add_to_main("run@<$T>();");
    }
  }

  void add_fault() {
    if (one_in(2)) {
      assert_that(pick({"sizeof(T) == 0", "std::is_void<T>::value"}));
      return;
    }
    add(pick({"int x@() { $H return 1; }\n__global__ void k@(int* o) { *o = x@(); }",
              "int x@ = 1;\n__global__ void k@(int* o) { *o = x@; }",
              "extern const int x@;\n__global__ void k@(int* o) { *o = x@; }",
              "struct X@ { X@() { $H } };\n__global__ void k@() { X@ x; }",
              ("template <class> int v@; template <> int v@<std::uint8>;\n"
               "__device__ int n@ = sizeof v@<int>;")}));
  }

  std::string includes() const {
    std::string lines = "#include <cstdint>\n#include <cstdio>\n#include <cstdlib>\n";
    for (const auto& [name, header] : {std::pair{"::string", "string"},
                                       {"::vector", "vector"},
                                       {"::function", "functional"},
                                       {"::cout", "iostream"},
                                       {"::ostream", "ostream"},
                                       {"::chrono", "chrono"},
                                       {"::is_void", "type_traits"},
                                       {"timeval", "sys/time.h"}}) {
      lines +=
          text_.find(name) != std::string::npos ? std::string{"#include <"} + header + ">\n" : "";
    }
    return lines;
  }

  std::mt19937 random_;
  bool may_need_nvcc_;
  unsigned number_ = 0;
  std::vector<std::string> types_{"char", "short", "double", "std::int64_t", "float3"};
  std::string text_;
  std::string facts_;
  std::string main_;
};

}  // namespace

std::string random_program(unsigned seed) { return ProgramWriter{seed}.write(); }

}  // namespace kiln::test
