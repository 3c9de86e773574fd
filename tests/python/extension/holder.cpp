// An extension module that keeps a program, and compiles it later.

#include <kiln/python.hpp>
#include <optional>

namespace {

std::optional<kiln::Program> held;

PyObject* hold(PyObject* /*module*/, PyObject* program) try {
  held = kiln::python::share<kiln::Program>(program);
  void* const handle = kiln::python::native_handle(program);
  return PyLong_FromVoidPtr(handle == held->handle().address() ? handle : nullptr);
} catch (const kiln::Error& error) {
  PyErr_SetString(PyExc_RuntimeError, error.what());
  return nullptr;
}

PyObject* compile_held(PyObject* /*module*/, PyObject* /*none*/) {
  return PyUnicode_FromString(held ? to_string(held->compile().kernel_info("held")).c_str() : "");
}

std::array<PyMethodDef, 3> methods{
    {{"hold", hold, METH_O, nullptr}, {"compile_held", compile_held, METH_NOARGS, nullptr}}};
PyModuleDef definition{PyModuleDef_HEAD_INIT,
                       "holder",
                       nullptr,
                       -1,
                       methods.data(),
                       nullptr,
                       nullptr,
                       nullptr,
                       nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_holder() { return PyModule_Create(&definition); }  // NOLINT
