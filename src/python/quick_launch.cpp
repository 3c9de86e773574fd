// The usual call: plain numbers, and contiguous arrays of PyTorch, CuPy or Kiln that have
// the very element type and need no wait. Nothing here has an effect before the launch itself.

#include "python/quick_launch.hpp"

#include <bit>
#include <cfloat>
#include <cmath>

#include "python/elements.hpp"
#include "python/errors.hpp"
#include "python/libraries.hpp"
#include "python/scalars.hpp"
#include "python/work.hpp"

namespace kiln::bindings {
namespace {

constexpr std::size_t max_arguments = 24;

/// Null unless `object` is of the very class that is bound for `T`.
template <class T>
const T* exactly(PyObject* object) {
  static const nb::handle type = nb::type<T>();
  return nb::handle{object}.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<T>(object)
                                                                      : nullptr;
}

bool is_exactly(const Type& element, const Type& wanted) {
  return element.kind == wanted.kind && element.size == wanted.size &&
         wanted.kind < TypeKind::structure;
}

bool is_contiguous(const dlpack::Tensor& tensor) {
  std::int64_t count = 1;
  for (std::int32_t axis = tensor.rank; axis-- > 0; count *= tensor.shape[axis]) {
    if (tensor.strides != nullptr && tensor.shape[axis] != 1 && tensor.strides[axis] != count) {
      return false;
    }
  }
  return count != 1;  // A lone element may have a sign that is yet to be applied.
}

bool read_number(PyObject* value, const Type& wanted, std::uint64_t& word) {
  if (PyFloat_CheckExact(value) && wanted.kind == TypeKind::floating) {
    const double real = PyFloat_AS_DOUBLE(value);
    const bool fits_float = wanted.size == sizeof(float) && std::abs(real) <= FLT_MAX;
    word = fits_float ? std::bit_cast<std::uint32_t>(static_cast<float>(real))
                      : std::bit_cast<std::uint64_t>(real);
    return fits_float || wanted.size == sizeof(double);
  }
  const bool is_signed = wanted.kind == TypeKind::signed_integer;
  if (!PyLong_CheckExact(value) || wanted.size > 8 ||
      !(is_signed || wanted.kind == TypeKind::unsigned_integer ||
        wanted.kind == TypeKind::pointer)) {
    return false;
  }
  int overflow = 0;
  const std::int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow);
  const std::size_t bits = std::min<std::size_t>((8 * wanted.size) - (is_signed ? 1 : 0), 63);
  word = static_cast<std::uint64_t>(whole);
  return overflow == 0 && (whole >> bits == 0 || (is_signed && whole >> bits == -1));
}

class QuickLaunch {
 public:
  bool read(PyObject* value, const Parameter& parameter, std::uint64_t& word) {
    if (read_number(value, parameter.type, word)) {
      return true;
    }
    if (parameter.type.kind != TypeKind::pointer) {
      return copy_exact_number(value, parameter.type, word);
    }
    if (const auto* const buffer = exactly<Closable<SharedBuffer>>(value)) {
      return read_buffer(buffer->get(), parameter, word);
    }
    if (const dlpack::Exchange* const exchange = torch_exchange_for(value)) {
      return read_torch(value, *exchange, parameter.pointee, word);
    }
    return is_cupy_array(value) && read_cupy(value, parameter.pointee, word);
  }

  std::optional<int> device() const { return device_; }

  bool is_ready_on(StreamRef stream) const {
    const auto is_ready = [&](const std::optional<StreamRef>& producer) {
      return producer && is_same_stream(*producer, stream);
    };
    return (!has_torch_ || is_ready(torch_stream(device_.value_or(0)))) &&
           (!has_cupy_ || is_ready(cupy_stream(device_.value_or(0)))) &&
           std::ranges::all_of(buffers_, [&](const auto& use) {
             return use.first->is_ready_on(stream, use.second);
           });
  }

 private:
  bool is_on(int device) { return std::exchange(device_, device).value_or(device) == device; }

  bool read_buffer(const SharedBuffer& buffer, const Parameter& parameter, std::uint64_t& word) {
    word = as_integer(buffer->view().address());
    buffers_.emplace_back(buffer, !parameter.read_only);
    return is_exactly(buffer->view().element(), parameter.pointee) && is_on(buffer->device());
  }

  bool read_torch(PyObject* value, const dlpack::Exchange& exchange, const Type& wanted,
                  std::uint64_t& word) {
    dlpack::Tensor tensor{};
    if (exchange.view(value, &tensor) != 0) {
      PyErr_Clear();
      return false;
    }
    has_torch_ = true;
    word = as_integer(tensor.data) + tensor.byte_offset;
    return tensor.device_type == dlpack::cuda && wanted.kind < TypeKind::structure &&
           to_dlpack(wanted) == tensor.type && is_contiguous(tensor) && is_on(tensor.device_id);
  }

  bool read_cupy(nb::handle value, const Type& wanted, std::uint64_t& word) {
    static const auto names =
        std::to_array({interned("_c_contiguous"), interned("dtype"), interned("data"),
                       interned("ptr"), interned("device_id")});
    const auto& [contiguous, dtype, data, pointer, device_id] = names;
    const Type* const element = known_element(value.attr(dtype));
    if (element == nullptr || !is_exactly(*element, wanted) ||
        find_attribute(value, contiguous).ptr() != Py_True) {
      return false;
    }
    has_cupy_ = true;
    const nb::object memory = value.attr(data);
    word = nb::cast<std::uint64_t>(memory.attr(pointer));
    const int device = has_one_device() ? 0 : nb::cast<int>(memory.attr(device_id));
    return device >= 0 && is_on(device);
  }

  std::optional<int> device_;
  bool has_torch_ = false;
  bool has_cupy_ = false;
  std::vector<std::pair<SharedBuffer, bool>> buffers_;  ///< With whether each is written.
};

bool try_launch(std::span<PyObject* const> given) {
  const auto* const config = exactly<LaunchConfig>(given[1]);
  const auto* const held = exactly<Closable<Kernel>>(given[2]);
  if (config == nullptr || held == nullptr || is_recording_arrays()) {
    return false;
  }
  const Kernel kernel = held->get();
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  if (parameters.size() != given.size() - 3 || parameters.size() > max_arguments) {
    return false;
  }
  QuickLaunch launch;
  std::array<std::uint64_t, max_arguments> words;
  std::array<void*, max_arguments> addresses;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    addresses[index] = &words[index];
    if (!launch.read(given[3 + index], parameters[index], words[index])) {
      return false;
    }
  }
  const HeldStream stream =
      given[0] == Py_None ? implied_stream(launch.device()) : to_stream(given[0]);
  if (!launch.is_ready_on(stream.ref)) {
    return false;
  }
  const WithoutGil released;
  launch_unchecked(stream.ref, *config, kernel, addresses.data());
  return true;
}

PyObject* call(PyObject* general, PyObject* const* given, Py_ssize_t count, PyObject* names) {
  try {
    if (names == nullptr && count >= 3 && try_launch({given, static_cast<std::size_t>(count)})) {
      Py_RETURN_NONE;
    }
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (...) {
    raise_in_python(std::current_exception());
    return nullptr;
  }
  return PyObject_Vectorcall(general, given, static_cast<std::size_t>(count), names);
}

}  // namespace

nb::object with_quick_path(nb::handle launch) {
  static const auto doc = nb::cast<std::string>(launch.attr("__doc__"));
  static PyMethodDef definition{"launch",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(&call)),
                                METH_FASTCALL | METH_KEYWORDS, doc.c_str()};
  return nb::steal(PyCFunction_NewEx(&definition, launch.ptr(), nb::str{"kiln"}.ptr()));
}

}  // namespace kiln::bindings
