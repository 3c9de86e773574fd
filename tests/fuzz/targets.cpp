#include "fuzz/targets.hpp"

#include <bit>
#include <kiln/kiln.hpp>

#include "cache/archive.hpp"
#include "cache/disk_store.hpp"
#include "cache/redis_address.hpp"
#include "code/code_format.hpp"
#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/nvcc/nvcc_tracker.hpp"
#include "compile/nvrtc/nvrtc_log.hpp"
#include "compile/signatures/kernel_scan.hpp"
#include "compile/source/conditions.hpp"
#include "compile/source/depth.hpp"
#include "compile/source/host_uses.hpp"
#include "compile/source/lexer.hpp"
#include "compile/source/listing.hpp"
#include "compile/source/macro_growth.hpp"
#include "compile/source/raw_strings.hpp"
#include "compile/tracking/dependencies.hpp"
#include "fuzz_seeds.hpp"
#include "service/messages.hpp"
#include "support/envelope.hpp"
#include "support/scratch_folder.hpp"
#include "support/text.hpp"
#include "tune/winners.hpp"

namespace kiln::test {
namespace {

using namespace detail;
using Seeds = std::vector<std::string>;

const Program& sample() {
  static const Program program{R"(
    struct P { int a; };
    __device__ int total;
    extern __device__ int outside(int);
    namespace n { __global__ void k(const float* x, P p, double d) { total = outside(*x + d + p.a); } }
    extern "C" __global__ void c(char) { int unused; })",
                               SourceType::cpp,
                               {.arch = "sm_90", .relocatable = true, .cache = Cache::none()}};
  return program;
}

std::string bytes_of(CodeType type) {
  const ObjectCode code = sample().compile(type);
  return {reinterpret_cast<const char*>(code.bytes().data()), code.bytes().size()};
}

Stencil parse_stencil(std::string_view text) {
  return Stencil{text, {.boundary = static_cast<Boundary>(text.size() % 7)}};
}

/// Arrays that are nowhere, which is enough for planning.
std::vector<StencilArgument> arguments_for(const Stencil& stencil) {
  std::vector<StencilArgument> arguments;
  for (const std::string& name : stencil.fields()) {
    arguments.emplace_back(name, ArrayView{std::bit_cast<float*>((arguments.size() + 1) << 30),
                                           std::vector<std::int64_t>(stencil.rank(), 36)});
  }
  for (const std::string& name : stencil.scalars()) {
    arguments.emplace_back(name, 1);
  }
  for (const std::string& name : stencil.series()) {
    arguments.emplace_back(name, ArrayView{std::bit_cast<float*>((arguments.size() + 1) << 30), 9});
  }
  for (const std::string& name : stencil.points()) {
    arguments.emplace_back(
        name, ArrayView{std::bit_cast<int*>((arguments.size() + 1) << 30), {1, stencil.rank()}});
  }
  return arguments;
}

void read_stencil(std::string_view text) {
  const Stencil stencil = parse_stencil(text);
  stencil.source();
  stencil.ir();
  stencil.schedule();
  const TimeLoop loop{stencil.bind(arguments_for(stencil)), {{"u", "next"}}};
  stencil.source(text.size() % 2 == 0 ? type_of<std::uint8_t>() : type_of<double>());
}

/// Kiln writes an adjoint as text, and then parses that.
void differentiate(std::string_view text) {
  const Stencil stencil = parse_stencil(text);
  Gradient{stencil, arguments_for(stencil), {.by = {"u"}, .steps = 3, .feed = {{"u", "next"}}}}
      .adjoint();
}

Seeds smooth_stencils() {
  return {"d(f) = f[1,0] - f\nt = d(u)*k[0,0]\nnext[0,0] = u + dt*sin(d(t)); e max= abs(next)",
          "next[0] = u[1] > 0 ? sqrt(u) : u[-1]; next[s] += w[step()] * u[s]; t[step()] = next[r]"};
}

Seeds stencils() {
  return {
      "t = u[-1,0] + 2.5e-1*u[0,1]**2 # heat\nnext[0,0] = m[0,0] ? t : -k % 3; e max= abs(t)",
      "next[0,0,0] = (index(1) < extent(0) && !s) * fma(u[1,-2,0], .5, (1/2))\ns2 += 1",
      "next[0] = 1*u[-6]+2*u[-5]+3*u[-4]+u[-3]+u[-2]+u[-1]+u[0]-u[1]+u[2]*a+u[3]+u[4]+u[5]",
      "d(f) = f[1,0] - f\nt = d(u)/3; t *= sign(t[0,-1])\nh[0,0] -= d(t)\nnext[0,0] = h[-1,1]",
      "g(a, b) = {\n s = a[-1] + b\n s[1] % 2,\n s\n}\nx, y = g(u, index(0)); next[0] = x[2]/y",
      "y = max(u, 1, 0); u[0] /= 2\nnext[0] = clamp(y[-2], 0 < u < 1, 2); r min= next[1]",
      "next[0] = u[1] + d[step()]; next[s] += w[step()] * m[s]; t[step()] = next[r]",
      "a = u[s]; next[0,0] = step(); next[s] = a; f(g) = g[s]; t[step()] = f(u); e[step()] += u"};
}

void describe(const ObjectCode& code) {
  for (const KernelInfo& kernel : code.kernels()) {
    to_string(kernel);
    code.lowered_name(kernel.name);
  }
}

void read_code(std::string_view bytes) {
  const ObjectCode code = ObjectCode::from_bytes(std::as_bytes(std::span{bytes}));
  if (code.type() == CodeType::cubin) {
    cubin_definitions(bytes);
    cubin_imports(bytes);
    cubin_shapes(bytes);
  } else if (code.type() == CodeType::ptx) {
    ptx_definitions(bytes);
    ptx_imports(bytes);
    ptx_shapes(bytes);
    ptx_variables(bytes);
    ptx_state_size(bytes);
  } else if (code.type() == CodeType::fatbin) {
    fatbin_image_for(bytes, 90);
  }
  describe(code);
}

Seeds cubins() {
  const std::string cubin = bytes_of(CodeType::cubin);
  // A fatbin's header, and that of its one entry.
  ByteWriter entry;
  entry.put<std::uint16_t>(2).put<std::uint16_t>(0x101).put<std::uint32_t>(64).put_size(
      cubin.size());
  ByteWriter fatbin;
  fatbin.put<std::uint32_t>(0xBA55ED50).put<std::uint16_t>(1).put<std::uint16_t>(16);
  return {cubin, fatbin.put_string(entry.bytes() + std::string(48, '\0') + cubin).bytes()};
}

// A fuzzer cannot guess a checksum, so these inputs are payloads.
constexpr Format code_format{"KILNCODE", 3};
constexpr Format export_format{"KILNPACK", 1};
constexpr Format winner_format{"KILNTUNE", 1};

std::string payload(const Format& format, const std::string& golden) {
  return std::string{unseal(format, fuzz_seeds().at(golden))};
}

void read_saved_code(std::string_view input) {
  const std::string sealed = seal(code_format, input);
  describe(ObjectCode::from_bytes(std::as_bytes(std::span{sealed})));
}

void read_export(std::string_view input) {
  static const ScratchFolder folder;
  DiskStore disk{folder.path() / "cache", 1 << 20, false};
  publish_file(folder.path() / "file", seal(export_format, input));
  import_entries(disk, folder.path() / "file");
}

void read_dependencies(std::string_view input) {
  decode_dependencies(input);
  places_read(input);
}

Seeds dependency_lists() {
  return {encode_dependencies({{{1, "a/b.h"}, {Dependency::Kind::content}}, {{0, "c.h"}, {}}},
                              Roots{"k.cu", {}})};
}

void read_message(std::string_view input) {
  const std::string_view message = input.substr(std::min<std::size_t>(input.size(), 1));
  if (input.starts_with('s')) {
    HelperSettings::decode(message);
  } else if (input.starts_with('o')) {
    WorkerRequest::decode(message);
  } else {
    decode_report(message);
  }
}

Seeds messages() {
  const ObjectCode code = sample().compile(CodeType::ptx);
  const CompileError error{"failed", "log", {"-G"}, code.diagnostics()};
  return {"s" + HelperSettings{1, {"/lib"}}.encode(),
          "o" + WorkerRequest{{sample(), CodeType::ptx, {"n::k"}}, {{"a", "b"}}, "/", {}}.encode(),
          "o" + WorkerRequest{Linker{{code}, {.arch = "sm_90"}}, {}, "/", {}}.encode(),
          "r" + encode_report(LogLine{LogLevel::info, "text"}),
          "r" + encode_report(std::make_exception_ptr(error))};
}

void read_log(std::string_view log) {
  parse_diagnostics(log);
  with_host_classes_blamed(log);
  without_messages(log, [](std::string_view message) { return message.size() % 2 == 0; });
  split_function(demangle_within(log));
}

Seeds logs() {
  return {
      sample().compile().log(),
      "ptxas k.ptx, line 3; error   : Unknown symbol '_ZN1n1kIfEEvPKT_'\nptxas fatal   : aborted\n",
      "error   : Undefined reference to '_Z7outsidei' in 'a'\nk.cu(1): catastrophic error: no\n"};
}

void read_source(std::string_view text) {
  tokens_of(text);
  check_depth(text, "k.cu");
  scan_preprocessed(text);
  if (const auto top = read_listing(text, true)) {
    with_raw_strings_restored(preprocessed_text(*top), *top);
    find_divergences(*top, "k.cu", {});
  }
}

void read_macros(std::string_view text) {
  if (text.find("include") != std::string_view::npos) {
    return;  // It would read files.
  }
  const std::string name = "k.cu";
  const std::string source{text};
  const Headers headers;
  const CompileRequest request{name, source, headers, {}, {}, CodeType::ptx};
  macros_may_nest_deeply(SourceTree{request, Roots{name, {}}});
}

Seeds macros() {
  return {
      "#define A(x, ...) (x + (x) __VA_ARGS__)\n#define B(x) A(A(x))\n#if C\n#define C B(B(1))\n"
      "#endif\nint a = C, b = B(C);\r\n"};
}

/// A program in a folder of its own, as it stands once the host's preprocessor has run for nvcc.
struct PreprocessedProgram {
  PreprocessedProgram() {
    publish_file(folder.path() / "a.h", "#if __has_include(<c.h>)\n#endif\nauto t = __TIME__;\n");
  }

  ScratchFolder folder;
  std::string name = folder.path() / "k.cu";
  std::string source = "#include \"a.h\"\n";
  Headers headers{{"held.h", "int held;"}};
  CompileRequest request{name, source, headers, {}, {}, CodeType::ptx};
  Roots roots{name, {}};
  SourceTree tree{request, roots};
  NvccSession session{request};
  NvccInputs inputs{request, roots, tree, session};
};

/// The input is both the preprocessor's log and its output.
void read_preprocessor_output(std::string_view input) {
  static const PreprocessedProgram program;
  // The files that it names are read, so no path may leave the folder, even by an escape code.
  const std::string text = replace_all(replace_all(input, "/", "_"), "\\", "_");
  NvccTracker tracker{program.request, program.roots, program.tree, program.inputs, text, 0};
  std::string expanded = tracker.read(text);
  take_name_expressions(expanded);
}

Seeds preprocessor_outputs() {
  return {
      "ignoring nonexistent directory \"x\"\n#include <...> search starts here:\n .\nEnd.\n"
      "# 0 \"<stdin>\"\n#include \"a.h\"\n# 1 \"a.h\" 1\n#include_next <b.h>\n# 1 \"b.h\" 1 3\n"
      "#pragma once\n# 2 \"k.cu\" 2\n#include <held.h>\n" +
      name_expression_lines({"k<1>"})};
}

void set_host_code_aside(std::string_view text) {
  Vocabulary vocabulary;
  vocabulary.add(text);
  seems_to_have_host_code(text);
  const HostCode code{std::string{text}, {"k<1>"}, text.size() % 8 == 0};
  code.is_present();
  code.device_text();
  code.whole_text();
  code.variables();
  find_host_uses(code, vocabulary, {});
}

Seeds expanded_texts() {
  return {
      "#line 1 \"k.cu\"\nnamespace n { struct S : B<(1>2)> { static int c; S() : a{1} {} virtual "
      "auto f() const -> int { return ({ 1; }); } }; int S::c = 0, (*p)(int); }\n#pragma pack(1)\n",
      "template <int N> __attribute__((global)) void k(n::S s) { static_assert(N, \"\"); }\n"
      "extern \"C\" { const float t[] = {1}; int main() try { k<2><<<1, 1>>>({}); } catch (...) {} "
      "}"};
}

Seeds sources() {
  return {sample().source(),
          "template <int N = (1>2)> __global__ void __launch_bounds__(1) k(int a[2] = {}) {}\n"
          "/* */ auto s = R\"x()x\" '\\''; // \\\n",
          "L 1 \"k.cu\"\nN#include \"a.h\"\nL 1 \"a.h\" 1\nNM(R\"(\nN)\")\nXint a = "
          "R\"(\\n)\";\nSno\nL 2 \"k.cu\" 2\n"};
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets{
      {"stencil", {read_stencil, stencils}},
      {"adjoint", {differentiate, smooth_stencils}},
      {"cubin", {read_code, cubins}},
      {"ptx", {read_code, [] { return Seeds{bytes_of(CodeType::ptx)}; }}},
      {"saved_code",
       {read_saved_code, [] { return Seeds{payload(code_format, "object_code_v3.kiln")}; }}},
      {"export", {read_export, [] { return Seeds{payload(export_format, "cache_v1.pack")}; }}},
      {"winner",
       {[](std::string_view input) { decode_winner(seal(winner_format, input)); },
        [] { return Seeds{payload(winner_format, "kernel_v1.tune")}; }}},
      {"dependencies", {read_dependencies, dependency_lists}},
      {"message", {read_message, messages}},
      {"diagnostics", {read_log, logs}},
      {"source", {read_source, sources}},
      {"macros", {read_macros, macros}},
      {"nvcc_preprocessor", {read_preprocessor_output, preprocessor_outputs}},
      {"host_code", {set_host_code_aside, expanded_texts}},
      {"redis_url",
       {[](std::string_view url) { RedisAddress::parse(url).server(); },
        [] {
          return Seeds{"redis://me:p%40@[::1]:7/2?expiry=7d&timeout=5ms&read_only&prefix=p"};
        }}},
  };
  return targets;
}

}  // namespace kiln::test
