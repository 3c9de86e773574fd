// Has the stand-in for the driver run generated kernels, compiled for the host under sanitizers.

#include <dlfcn.h>
#include <fmt/core.h>

#include <map>

#include "fake_driver/fake_driver.hpp"
#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

void* build_for_host(const std::string& source) {
  const TemporaryFolder folder;
  const auto has = [&](const char* text) { return source.find(text) != std::string::npos; };
  folder.write("k.cpp", test_data("emulated_cuda.h") + source +
                            (has("\npass(")      ? "EMULATE(pass, true)"
                             : has(" transfer(") ? "EMULATE(transfer, false)"
                             : has("finish(") ? "EMULATE(sweep, true) EMULATE(finish, true)"
                                              : "EMULATE(sweep, Tile::staging != Staging::none)"));
  const Outcome outcome =
      run(KILN_HOST_COMPILER
          " -std=c++17 -shared -fPIC -w -fvisibility-inlines-hidden -fsanitize=address,undefined "
          "-fno-sanitize-recover=all k.cpp -o k.so",
          folder.path());
  void* const library = ::dlopen((folder / "k.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw std::runtime_error{outcome.errors + ::dlerror()};
  }
  return library;
}

}  // namespace

bool is_emulated() { return true; }

void run_kernels(const BoundStencil& bound, const std::string& pass,
                 const std::function<void()>& work) {
  static std::map<std::string, void*> libraries;
  fake::record().on_launch = [&](const fake::Launch& launch, void** arguments) {
    const std::string source = launch.symbol == "pass"       ? pass
                               : launch.symbol == "transfer" ? read_text(KILN_TRANSFER_SOURCE)
                                                             : bound.source();
    void*& library = libraries[source];
    library = library != nullptr ? library : build_for_host(source);
    auto* const kernel = reinterpret_cast<void (*)(unsigned, unsigned, unsigned, void*)>(
        ::dlsym(library, ("emulate_" + launch.symbol).c_str()));
    kernel(launch.config.gridDimX, launch.config.blockDimX, launch.config.sharedMemBytes,
           *arguments);
  };
  work();
  fake::record().on_launch = nullptr;
}

}  // namespace kiln::test

// NVRTC keeps memory until the process ends.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }  // NOLINT
