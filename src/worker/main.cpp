// The helper of the compile service. It loads the very library that started it, and lets that work.

#include <dlfcn.h>

#include <cstdio>

#include "service/helper.hpp"

int main(int count, char** arguments) {
  if (count != 3 || arguments[1] != kiln::detail::helper_argument) {
    std::fputs("kiln-worker is started by Kiln's CompileService, and is of no use alone.\n",
               stderr);
    return 2;
  }
  void* const library = ::dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? ::dlsym(library, "kiln_run_helper") : nullptr;
  return entry != nullptr ? reinterpret_cast<decltype(&kiln_run_helper)>(entry)() : 1;
}
