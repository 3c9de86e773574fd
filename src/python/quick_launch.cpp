// The quick path of kiln.launch, for numbers and for contiguous arrays of PyTorch, CuPy or Kiln
// that need no wait. It only reads the arguments, more cheaply than the general path does. The
// runtime checks them in either case.

#include "python/quick_launch.hpp"

#include <bit>
#include <numeric>

#include "python/elements.hpp"
#include "python/errors.hpp"
#include "python/libraries.hpp"
#include "python/scalars.hpp"
#include "python/stream_work.hpp"

namespace kiln::bindings {
namespace {

using detail::Argument;

constexpr std::size_t max_arguments = 24;

/// Null unless `object` is of the very class that is bound for `T`.
template <class T>
const T* exactly(PyObject* object) {
  static const nb::handle type = nb::type<T>();
  return nb::handle{object}.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<T>(object)
                                                                      : nullptr;
}

Argument contiguous_array(const void* address, const Type& element, std::size_t count) {
  return {Argument::Form::pointer, &element, {.address = address}, count};
}

class QuickLaunch {
 public:
  /// Reads one argument, or returns nothing if the general path must.
  std::optional<Argument> read(PyObject* value, const Parameter& parameter) {
    if (auto number = read_plain_number(value, parameter.type.kind)) {
      return number;
    }
    if (parameter.type.kind < TypeKind::structure || value == Py_None) {
      return parameter.type.kind != TypeKind::structure ? scalars_.read(value, parameter.type)
                                                        : std::nullopt;
    }
    if (parameter.type.kind != TypeKind::pointer) {
      return std::nullopt;
    }
    if (const auto* const buffer = exactly<Closable<SharedBuffer>>(value)) {
      return read_buffer(buffer->peek(), !parameter.read_only);
    }
    if (is_cupy_array(value)) {
      return read_cupy(value, parameter.pointee);
    }
    const dlpack::Exchange* const exchange = torch_exchange_for(value);
    return exchange != nullptr ? read_torch(value, *exchange) : std::nullopt;
  }

  std::optional<int> device() const { return device_; }

  bool is_ready_on(StreamRef stream) const {
    const auto is_ready = [&](const std::optional<StreamRef>& producer) {
      return producer && detail::is_same_stream(*producer, stream);
    };
    return (!has_torch_ || is_ready(torch_stream(device_.value_or(0)))) &&
           (!has_cupy_ || is_ready(cupy_stream(device_.value_or(0)))) &&
           std::ranges::all_of(buffers_, [&](const auto& use) {
             return use.first->order().is_ready_on(stream, use.second);
           });
  }

 private:
  /// Records an array's device. Returns whether it is that of the array before.
  bool is_on(int device) { return std::exchange(device_, device).value_or(device) == device; }

  std::optional<Argument> read_buffer(const SharedBuffer& buffer, bool is_written) {
    buffers_.emplace_back(buffer, is_written);
    const AnyArrayView& view = buffer->view();
    Argument argument = detail::make_argument(buffer->order().memory());
    argument.type = buffer->is_untyped() ? &type_of<void>() : &view.element();
    argument.value.address = view.address();
    argument.count = view.size();
    return is_on(buffer->device()) ? std::optional{argument} : std::nullopt;
  }

  std::optional<Argument> read_torch(PyObject* value, const dlpack::Exchange& exchange) {
    dlpack::Tensor tensor{};
    if (exchange.view(value, &tensor) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    has_torch_ = true;
    const std::span shape{tensor.shape, static_cast<std::size_t>(tensor.rank)};
    const auto count =
        std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>{});
    const void* const address = static_cast<const char*>(tensor.data) + tensor.byte_offset;
    constexpr std::uint8_t complex_code = 5;
    // A complex tensor, or a lone element of one, may have a sign that is yet to be applied.
    if (tensor.device_type != dlpack::cuda || tensor.type.code == complex_code || count == 1 ||
        (tensor.strides != nullptr &&
         !detail::is_in_c_order(shape.size(), tensor.shape, tensor.strides)) ||
        tensor.type.bits * tensor.type.lanes < 8 || lacks_storage(address) ||
        !is_on(tensor.device_id)) {
      return std::nullopt;
    }
    return contiguous_array(address, element_of_dlpack(tensor.type), count);
  }

  std::optional<Argument> read_cupy(nb::handle value, const Type& wanted) {
    static CachedAttribute dtype{"dtype"};
    static CachedAttribute is_contiguous{"_c_contiguous"};
    static CachedAttribute data{"data"};
    static CachedAttribute pointer{"ptr"};
    const Type* const element = known_element(dtype(value));
    if (element == nullptr || is_contiguous(value).ptr() != Py_True) {
      return std::nullopt;
    }
    has_cupy_ = true;
    const nb::object memory = data(value);
    const auto address = nb::cast<std::uintptr_t>(pointer(memory));
    const int device = has_one_device() ? 0 : nb::cast<int>(memory.attr("device_id"));
    if (device < 0 || !is_on(device)) {
      return std::nullopt;
    }
    // Each attribute takes time. The count matters only for a null address, or for vectors.
    const bool needs_count = address == 0 || wanted.kind != element->kind;
    return contiguous_array(
        std::bit_cast<void*>(address), *element,
        needs_count ? nb::cast<std::size_t>(value.attr("size")) : Argument::unknown);
  }

  Scalars scalars_;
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
  const Kernel& kernel = held->peek();  // Python cannot close a Kernel.
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  if (parameters.size() != given.size() - 3 || parameters.size() > max_arguments) {
    return false;
  }
  QuickLaunch launch;
  detail::ArgumentRoom<max_arguments> room;
  try {
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const std::optional<Argument> argument = launch.read(given[3 + index], parameters[index]);
      if (!argument) {
        return false;
      }
      std::construct_at(&room.arguments[index], *argument);
    }
  } catch (const ArgumentError&) {  // The general path says which argument it is.
    return false;
  }
  const BorrowedStream stream =
      given[0] == Py_None ? implied_stream(launch.device()) : to_stream(given[0]);
  if (!launch.is_ready_on(stream.ref)) {
    return false;
  }
  std::array<void*, max_arguments> addresses;
  const WithoutGil released;
  detail::launch(stream.ref, *config, kernel, {room.arguments.data(), parameters.size()},
                 addresses.data());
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
