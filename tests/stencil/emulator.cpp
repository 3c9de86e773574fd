// Has the stand-in for the driver run generated kernels, compiled for the host under sanitizers.

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>
#include <map>
#include <regex>

#include "fake_driver/fake_driver.hpp"
#include "stencil/run/stencil_state.hpp"
#include "stencil/sweep.hpp"
#include "support/access.hpp"

namespace kiln::test {
namespace {

/// Gives each kernel a function `emulate_NAME`.
std::string entry_points(const std::string& source) {
  const std::regex kernel{
      R"(\b((sweep|finish|pass|transfer|points|order|before|after|totals)(_\d+)?)\(const (Arguments|Transfer) )"};
  std::string text;
  for (std::sregex_iterator each{source.begin(), source.end(), kernel}, end; each != end; ++each) {
    const std::string kind = each->str(2);
    const std::string home = "for_" + (kind == "finish" ? "sweep" : kind) + each->str(3);
    const bool reduces = source.find("finish" + each->str(3) + "(") != std::string::npos;
    const char* const has_barriers =
        std::string_view{"transfer points order before after"}.find(kind) != std::string::npos
            ? "false"
        : kind == "pass" || kind == "totals" || reduces ||
                source.find("store_through_warp") != std::string::npos ||
                source.find("MarchedTile") != std::string::npos
            ? "true"
            : "Tile::staging != Staging::none";
    text += fmt::format("\nnamespace {} {{ EMULATE({}, {}) }}", home, each->str(1), has_barriers);
  }
  return text;
}

/// Processes that are given one folder in KILN_EMULATED_CODE build each source once between them.
/// The C library and the sanitizers are not linked, which saves time: this process has them.
void* build_for_host(const std::string& source) {
  const TemporaryFolder own;
  own.write("k.cpp", source + entry_points(source));
  const char* const shared = std::getenv("KILN_EMULATED_CODE");
  const fs::path path = (shared != nullptr ? fs::path{shared} : own.path()) /
                        fmt::format("{:x}.so", std::hash<std::string>{}(source));
  const Outcome outcome =
      run(fmt::format("exec 3>>{0} && flock 3 && test -s {0} || {{ {1} {2} -include {3} -shared "
                      "-nodefaultlibs k.cpp -lgcc -o k.so && cat k.so >&3; }}",
                      quoted(path), KILN_HOST_COMPILER, KILN_HOST_FLAGS,
                      quoted(fs::path{KILN_EMULATED_CUDA})),
          own.path());
  void* const library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw std::runtime_error{outcome.errors + ::dlerror()};
  }
  return library;
}

void emulate(const std::function<std::string(const fake::Launch&)>& source_of,
             const std::function<void()>& work) {
  static std::map<std::string, void*> libraries;
  fake::record().on_launch = [&](const fake::Launch& launch, void** arguments) {
    const std::string source = source_of(launch);
    void*& library = libraries[source];
    library = library != nullptr ? library : build_for_host(source);
    auto* const kernel = reinterpret_cast<void (*)(const unsigned*, unsigned, unsigned, void*)>(
        ::dlsym(library, ("emulate_" + launch.symbol).c_str()));
    const auto* const size =
        static_cast<std::size_t*>(::dlsym(library, ("size_" + launch.symbol).c_str()));
    std::vector<std::uint64_t> words((*size + 7) / 8);
    std::memcpy(words.data(), *arguments, *size);
    fake::enqueue(launch.config.hStream, [kernel, config = launch.config, words]() mutable {
      const std::array grid{config.gridDimX, config.gridDimY, config.gridDimZ};
      kernel(grid.data(), config.blockDimX, config.sharedMemBytes, words.data());
    });
  };
  const std::shared_ptr<void> at_end{nullptr, [](void*) { fake::record().on_launch = nullptr; }};
  work();
}

}  // namespace

bool is_emulated() { return true; }

void run_kernels(const BoundStencil& bound, const std::string& loop,
                 const std::function<void()>& work) {
  const std::string step = bound.source();
  emulate(
      [&](const fake::Launch& launch) {
        const bool is_of_loop = loop.find("\n" + launch.symbol + "(") != std::string::npos;
        return launch.symbol == "transfer" ? read_text(KILN_TRANSFER_SOURCE)
               : is_of_loop                ? loop
                                           : step;
      },
      work);
}

void run_kernels(const Stencil& stencil, const std::function<void()>& work) {
  emulate(
      [&](const fake::Launch& launch) {
        std::string found = launch.symbol == "transfer" ? read_text(KILN_TRANSFER_SOURCE) : "";
        detail::Access::state(stencil)->for_each_compiled(
            [&](const std::string& source, const ObjectCode& code) {
              // Two cubins of different sizes differ within the shorter.
              const auto* byte = static_cast<const char*>(launch.image);
              const auto is_next = [&](auto own) { return static_cast<char>(own) == *byte++; };
              found = std::ranges::all_of(code.bytes(), is_next) ? source : found;
            });
        return found;
      },
      work);
}

}  // namespace kiln::test

// NVRTC keeps memory until the process ends, and allocates so often that long traces slow it down.
extern "C" const char* __asan_default_options() {  // NOLINT
  return "detect_leaks=0:malloc_context_size=2";
}
