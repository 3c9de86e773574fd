#include "python/errors.hpp"

#include "python/convert.hpp"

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

}  // namespace

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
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
  } catch (const TimeLimitError& error) {
    raise("TimeLimitError", error);
  } catch (const WorkerError& error) {
    raise("WorkerError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

void raise_in_python(const std::exception_ptr& thrown) noexcept {
  try {
    translate_error(thrown, nullptr);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace kiln::bindings
