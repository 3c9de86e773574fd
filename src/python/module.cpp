#include <pthread.h>

#include "python/bind.hpp"
#include "python/errors.hpp"

NB_MODULE(_kiln, module) {  // NOLINT
  using namespace kiln::bindings;
  nb::set_leak_warnings(false);  // What C++ still holds at the end is left to the process.
  nb::register_exception_translator(translate_error);
  Py_AtExit(CompileScope::wait_for_all);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&end_releases));
  ::pthread_atfork(nullptr, nullptr, CompileScope::forget_all);
  module.def(
      "version", [] { return std::string{kiln::version()}; }, "Kiln's version, such as '0.2.0'.");

  bind_settings(module);
  bind_streams(module);
  bind_memory(module);
  bind_pool(module);
  bind_wrappers(module);
  bind_code(module);
  bind_kernels(module);
  bind_compiler(module);
  bind_service(module);
  bind_tuning(module);
  bind_graphs(module);
  bind_stencils(module);
  bind_functions(module);
  bind_domain(module);
  bind_torch(module);
  bind_xla(module);
}
