// The eager part of kiln.torch.launch, which in Python would add 2 µs to each launch.

#include "python/bind.hpp"
#include "python/errors.hpp"

namespace kiln::bindings {
namespace {

/// Indices into `_hooks` of python/kiln/_torch_launch.py.
enum Hook : std::uint8_t {
  tensor_type,
  count_modes,
  by_operator,
  check_write,
  plain_launch,
  note_writes
};

nb::object call_with(nb::handle function, std::span<PyObject* const> arguments) {
  PyObject* const result =
      PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr);
  if (result == nullptr) {
    throw nb::python_error{};
  }
  return nb::steal(result);
}

void launch_eagerly(PyObject* hooks, std::span<PyObject* const> given) {
  static const nb::handle requires_grad = interned("requires_grad");
  const auto hook = [&](Hook which) { return nb::handle{PyList_GET_ITEM(hooks, which)}; };
  Closable<Kernel>* kernel = nullptr;
  if (given.size() < 2 || !nb::try_cast(nb::handle{given[1]}, kernel) || kernel == nullptr) {
    fail("launch takes a LaunchConfig, a Kernel, and then the kernel's arguments");
  }
  if (nb::cast<int>(hook(count_modes)()) > 0) {
    call_with(hook(by_operator), given);
    return;
  }
  const std::vector<Parameter>& parameters = kernel->peek().signature().parameters;
  nb::list written;
  for (std::size_t place = 0; place < std::min(parameters.size(), given.size() - 2); ++place) {
    const nb::handle value = given[2 + place];
    if (!parameters[place].read_only &&
        PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(hook(tensor_type).ptr())) !=
            0) {
      if (nb::cast<bool>(value.attr(requires_grad))) {
        hook(check_write)(place);
      }
      written.append(value);
    }
  }
  std::vector<PyObject*> with_stream(given.size() + 1, Py_None);
  std::ranges::copy(given, with_stream.begin() + 1);
  call_with(hook(plain_launch), with_stream);
  hook(note_writes)(written);
}

PyObject* call_torch_launch(PyObject* hooks, PyObject* const* given, Py_ssize_t count) {
  try {
    launch_eagerly(hooks, {given, static_cast<std::size_t>(count)});
    Py_RETURN_NONE;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (...) {
    raise_in_python(std::current_exception());
  }
  return nullptr;
}

}  // namespace

void bind_torch(nb::module_& module) {
  module.def(
      "torch_launch",
      [](const nb::list& hooks) -> AnyObject {
        static PyMethodDef definition{
            "launch",
            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call_torch_launch)),
            METH_FASTCALL,
            "launch(config, kernel, /, *arguments)\n--\n\n"
            "As `kiln.launch` on the current stream, but PyTorch can trace it, and sees what it "
            "writes: each tensor whose pointer is not `const`."};
        if (hooks.size() != note_writes + 1) {
          fail("torch_launch takes {} hooks", note_writes + 1);
        }
        return nb::steal(PyCFunction_NewEx(&definition, hooks.ptr(), nb::str{"kiln.torch"}.ptr()));
      },
      "hooks"_a, "For kiln.torch.");
}

}  // namespace kiln::bindings
