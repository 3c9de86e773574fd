#include "python/libraries.hpp"

#include <bit>

namespace kiln::bindings {
namespace {

// The handles in these two structs are strong references that are never released.
struct Torch {
  nb::handle tensor_type;
  nb::handle cuda;
  nb::handle stream_type;
  const dlpack::Exchange* exchange = nullptr;
};

struct Cupy {
  nb::handle array_type;
  nb::handle cuda;
  nb::handle get_current_stream;
  bool takes_device = true;  ///< Until a call shows that this is CuPy 12.
};

const dlpack::Exchange* find_exchange(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) {
    return nullptr;
  }
  const auto* exchange = static_cast<const dlpack::Exchange*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (exchange != nullptr && exchange->version.major != 1) {
    exchange = exchange->older;
  }
  return exchange != nullptr && exchange->view != nullptr ? exchange : nullptr;
}

/// Whether the module is there, and far enough through its import to have both attributes.
bool has_both(nb::handle module, const char* first, const char* second) {
  return module && nb::hasattr(module, first) && nb::hasattr(module, second);
}

const Torch& torch() {
  static const nb::handle name = interned("torch");
  static Torch found;
  if (!found.tensor_type) {
    if (const nb::handle module = imported(name); has_both(module, "Tensor", "cuda")) {
      const nb::handle type = nb::object{module.attr("Tensor")}.release();
      found = {type, nb::object{module.attr("cuda")}.release(),
               nb::getattr(module.attr("cuda"), "Stream", nb::handle{}).release(),
               find_exchange(type)};
    }
  }
  return found;
}

Cupy& cupy() {
  static const nb::handle name = interned("cupy");
  static Cupy found;
  if (!found.array_type) {
    if (const nb::handle module = imported(name); has_both(module, "ndarray", "cuda")) {
      found = {nb::object{module.attr("ndarray")}.release(),
               nb::object{module.attr("cuda")}.release(),
               nb::object{module.attr("cuda").attr("get_current_stream")}.release()};
    }
  }
  return found;
}

bool has_type(nb::handle object, nb::handle type) {
  return type && PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

nb::object current_cupy_stream(int device) {
  Cupy& library = cupy();
  if (library.takes_device) {
    try {
      const nb::int_ number{device};
      PyObject* const stream = PyObject_CallOneArg(library.get_current_stream.ptr(), number.ptr());
      if (stream == nullptr) {
        throw nb::python_error{};
      }
      return nb::steal(stream);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) {
        throw;
      }
      library.takes_device = false;
    }
  }
  if (device < 0 || device == Device::current().id()) {
    return library.get_current_stream();
  }
  const nb::object block = library.cuda.attr("Device")(device);
  block.attr("__enter__")();
  nb::object stream = library.get_current_stream();
  block.attr("__exit__")(nb::none(), nb::none(), nb::none());
  return stream;
}

struct StreamOnDevice {
  CUstream_st* handle;
  int device;

  CUstream_st* get() const { return handle; }
  int device_index() const { return device; }
};

}  // namespace

StreamRef stream_on(void* handle, int device) {
  return StreamOnDevice{static_cast<CUstream_st*>(handle), device};
}

const dlpack::Exchange* torch_exchange_for(nb::handle object) {
  return has_type(object, torch().tensor_type) ? torch().exchange : nullptr;
}

bool is_torch_tensor(nb::handle object) { return has_type(object, torch().tensor_type); }

bool is_torch_stream(nb::handle object) { return has_type(object, torch().stream_type); }

bool is_cupy_array(nb::handle object) { return has_type(object, cupy().array_type); }

bool is_cupy_stream(nb::handle object) {
  return cupy().cuda && (has_type(object, cupy().cuda.attr("Stream")) ||
                         has_type(object, cupy().cuda.attr("ExternalStream")));
}

// Few real addresses are that low, so the driver is seldom asked.
bool lacks_storage(const void* address) {
  return address != nullptr && as_integer(address) < (std::uintptr_t{1} << 40) &&
         !detail::is_in_reach_of_kernels(AnyArrayView{address, type_of<char>(), 1});
}

std::optional<StreamRef> torch_stream(int device) {
  const Torch& library = torch();
  void* handle = nullptr;
  if (library.exchange != nullptr) {
    if (library.exchange->current_stream(dlpack::cuda, device, &handle) != 0) {
      PyErr_Clear();  // It was built without CUDA.
      return std::nullopt;
    }
  } else if (library.cuda && nb::cast<bool>(library.cuda.attr("is_initialized")())) {
    handle = PyLong_AsVoidPtr(
        nb::object{library.cuda.attr("current_stream")(device).attr("cuda_stream")}.ptr());
  } else {
    return std::nullopt;
  }
  return stream_on(handle, device);
}

std::optional<StreamRef> cupy_stream(int device, nb::object* owner) {
  static CachedAttribute pointer{"ptr"};
  if (!cupy().array_type) {
    return std::nullopt;
  }
  const nb::object stream = current_cupy_stream(device);
  if (owner != nullptr) {
    *owner = stream;
  }
  return stream_on(std::bit_cast<void*>(nb::cast<std::uintptr_t>(pointer(stream))), device);
}

}  // namespace kiln::bindings
