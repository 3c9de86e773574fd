// The extension module, and how Kiln's errors become Python's.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

/// Raises the class of kiln._errors that has this name.
void raise(const char* name, const Error& error, const nb::dict& attributes = {}) {
  const nb::object type = nb::module_::import_("kiln._errors").attr(name);
  const nb::object instance = type(std::string{error.what()});
  instance.attr("__dict__").attr("update")(attributes);
  PyErr_SetObject(type.ptr(), instance.ptr());
}

nb::dict dict_of(auto&&... items) {
  return nb::borrow<nb::dict>(nb::handle{reinterpret_cast<PyObject*>(&PyDict_Type)}(
      std::forward<decltype(items)>(items)...));
}

void raise_build_error(const char* name, const BuildError& error) {
  raise(name, error,
        dict_of("log"_a = error.log(), "options"_a = error.options(),
                "diagnostics"_a = to_python(error.diagnostics())));
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StencilError& error) {
    raise("StencilError", error, dict_of("line"_a = error.line(), "column"_a = error.column()));
  } catch (const ArgumentError& error) {
    raise("ArgumentError", error);
  } catch (const CompileError& error) {
    raise_build_error("CompileError", error);
  } catch (const LinkError& error) {
    raise_build_error("LinkError", error);
  } catch (const DriverError& error) {
    raise("DriverError", error, dict_of("code"_a = error.code()));
  } catch (const ClosedError& error) {
    raise("ClosedError", error);
  } catch (const FileError& error) {
    raise("FileError", error);
  } catch (const FormatError& error) {
    raise("FormatError", error);
  } catch (const ToolkitError& error) {
    raise("ToolkitError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace
}  // namespace kiln::bindings

NB_MODULE(_kiln, module) {  // NOLINT
  using namespace kiln::bindings;
  nb::set_leak_warnings(false);  // What C++ still holds at the end is left to the process.
  nb::register_exception_translator(translate);
  Py_AtExit(Compiling::wait_for_all);
  module.def("version", [] { return std::string{kiln::version()}; }, "As in '0.1.0'.");

  bind_settings(module);
  bind_streams(module);
  bind_memory(module);
  bind_code(module);
  bind_kernels(module);
  bind_compiler(module);
  bind_graphs(module);
  bind_stencils(module);
}
