#include "python/arrays.hpp"

#include <bit>

#include "python/elements.hpp"
#include "python/libraries.hpp"

namespace kiln::bindings {
namespace {

void* to_address(nb::handle number) {
  return std::bit_cast<void*>(nb::cast<std::uintptr_t>(number));
}

/// Strides in elements, from strides in bytes or `None`.
Extents to_strides(nb::handle bytes, const Extents& shape, const Type& element) {
  if (bytes.is_none()) {
    return {};
  }
  Extents strides = to_extents(bytes, "an array's strides");
  const auto size = static_cast<std::int64_t>(element.size);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] % size != 0 && shape[axis] > 1) {
      fail<BadValue>("has strides of {} bytes, which are not whole elements of {}", show(bytes),
                     size);
    }
    strides[axis] /= size;
  }
  return strides;
}

int device_of_tensor(const dlpack::Tensor& tensor) {
  const std::int32_t place = tensor.device_type;
  if (place != dlpack::host && place != dlpack::cuda && place != dlpack::pinned &&
      place != dlpack::managed) {
    fail<BadValue>("is not in CUDA memory: its DLPack device type is {}", place);
  }
  return place == dlpack::cuda   ? tensor.device_id
         : place == dlpack::host ? Array::host
                                 : Array::any_device;
}

/// FP6, or FP4 that does not come in pairs.
bool is_under_a_byte(dlpack::DataType type) {
  return type.code >= 15 && type.code <= 17 && type.lanes == 1;
}

Type padded_element(dlpack::DataType type) {
  constexpr auto names = std::to_array({"__nv_fp6_e2m3", "__nv_fp6_e3m2", "__nv_fp4_e2m1"});
  return {TypeKind::structure, 1, names.at(type.code - 15U)};
}

/// Views an array of packed sub-byte numbers as a 1-D array of its bytes.
AnyArrayView as_packed(const AnyArrayView& numbers, int bits) {
  if (!numbers.is_contiguous()) {
    fail<BadValue>("has {}-bit elements, and so must be contiguous", bits);
  }
  return {numbers.address(),
          {TypeKind::structure, 1, bits == 4 ? "__nv_fp4x2_e2m1" : "packed FP6"},
          ((numbers.size() * static_cast<std::size_t>(bits)) + 7) / 8,
          {},
          numbers.is_read_only()};
}

Array from_tensor(const dlpack::Tensor& tensor, bool read_only, bool is_padded = false) {
  const int device = device_of_tensor(tensor);
  const auto rank = static_cast<std::size_t>(tensor.rank);
  const Type element =
      is_under_a_byte(tensor.type) ? padded_element(tensor.type) : element_of_dlpack(tensor.type);
  Extents strides = std::span{tensor.strides, tensor.strides != nullptr ? rank : 0};
  for (std::int64_t& stride : strides) {
    // Some versions of CuPy divide a negative stride in bytes as if it were unsigned.
    stride = static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) * element.size) /
             static_cast<std::int64_t>(element.size);
  }
  const AnyArrayView view{static_cast<const char*>(tensor.data) + tensor.byte_offset, element,
                          std::span{tensor.shape, rank}, strides, read_only};
  return {is_under_a_byte(tensor.type) && !is_padded ? as_packed(view, tensor.type.bits) : view,
          device};
}

// Reading a CuPy array's attributes takes a third of the time of either protocol.
Array from_cupy(nb::handle object) {
  static const auto names =
      std::to_array({interned("data"), interned("ptr"), interned("device_id"), interned("dtype"),
                     interned("shape"), interned("strides")});
  const auto& [data, pointer, device_id, dtype, shape_name, strides] = names;
  const nb::object memory = object.attr(data);
  const Type element = element_of_dtype(object.attr(dtype));
  const Extents shape = to_extents(object.attr(shape_name), "an array's shape");
  const int device = nb::cast<int>(memory.attr(device_id));
  return {{to_address(memory.attr(pointer)), element, shape,
           to_strides(object.attr(strides), shape, element)},
          device < 0 ? Array::any_device : device,
          cupy_stream(device),
          {},
          {},
          device >= 0};
}

AnyArrayView as_untyped(const void* address, std::int64_t size) {
  return {address, {TypeKind::none, 1, "void"}, size};
}

/// Reads CuPy's `MemoryPointer`, which `cupy.cuda.alloc` and an array's `data` return.
Array from_cupy_pointer(nb::handle object) {
  const nb::object memory = object.attr("mem");
  const auto number = [](nb::handle of, const char* name) {
    return nb::cast<std::int64_t>(of.attr(name));
  };
  const std::int64_t size = number(memory, "ptr") + number(memory, "size") - number(object, "ptr");
  const auto device = static_cast<int>(number(object, "device_id"));
  return {as_untyped(to_address(object.attr("ptr")), std::max<std::int64_t>(size, 0)),
          device < 0 ? Array::any_device : device,
          cupy_stream(device),
          {},
          {},
          device >= 0};
}

/// NumPy's array interface, or CUDA's.
AnyArrayView from_interface(nb::handle object, nb::handle interface) {
  const auto entry = [&](const char* key, bool is_needed = true) {
    nb::object value =
        nb::isinstance<nb::dict>(interface) ? interface.attr("get")(key) : nb::none();
    if (is_needed && value.is_none()) {
      fail<BadValue>("has an array interface without '{}'", key);
    }
    return value;
  };
  if (!entry("mask", false).is_none()) {
    fail<BadValue>("is a masked array; pass its data and its mask apart");
  }
  Type element = element_of_typestr(convert<std::string>(entry("typestr"), "an array's typestr"));
  // The interface shows bfloat16 and smaller floats as raw bytes, or as a float of one byte.
  if (const nb::object dtype = nb::getattr(object, "dtype", nb::none());
      (element.kind == TypeKind::structure || element.size == 1) &&
      nb::hasattr(dtype, "hasobject")) {
    element = element_of_dtype(dtype);
  }
  const auto [address, read_only] =
      convert<std::pair<std::uintptr_t, nb::object>>(entry("data"), "an array's data");
  const Extents shape = to_extents(entry("shape"), "an array's shape");
  return {std::bit_cast<void*>(address), element, shape,
          to_strides(entry("strides", false), shape, element),
          nb::bool_{read_only}.operator bool()};
}

Array from_cuda_interface(nb::handle object, nb::handle interface) {
  Array array{from_interface(object, interface)};
  if (!array.view.empty()) {
    array.device = detail::device_holding(array.view.address()).value_or(Array::any_device);
  }
  if (const nb::object stream = interface.attr("get")("stream"); !stream.is_none()) {
    const auto handle = convert<std::uintptr_t>(stream, "an array's stream");
    if (handle == 0) {
      fail<BadValue>("names the stream 0, which the CUDA array interface forbids");
    }
    array.producer = stream_on(std::bit_cast<void*>(handle), array.device);
  }
  return array;
}

nb::object export_dlpack(nb::handle object, const nb::object& stream) {
  try {
    return object.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 1));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
  }
  return object.attr("__dlpack__")("stream"_a = stream);
}

template <class Managed>
const Managed* open_capsule(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), Managed::capsule_name) != 0
             ? static_cast<const Managed*>(
                   PyCapsule_GetPointer(capsule.ptr(), Managed::capsule_name))
             : nullptr;
}

// The capsule stays unconsumed, so that dropping it releases the tensor.
Array from_dlpack(nb::handle object, const StreamRef* stream) {
  const std::string type = type_name_of(object);
  // JAX does not say that its arrays are immutable, and takes -1 for a stream's handle.
  const bool is_jax = type.starts_with("jax");
  const bool is_frozen = is_jax && nb::getattr(object, "writeable", Py_False).ptr() != Py_True;
  const auto place =
      convert<std::pair<int, int>>(object.attr("__dlpack_device__")(), "an array's device").first;
  const bool takes_stream = place == dlpack::cuda || place == dlpack::managed;
  // In a capture, the stream may not wait for work outside it.
  const bool orders = stream != nullptr && !stream->is_capturing();
  const nb::object capsule = export_dlpack(object, !takes_stream ? nb::none()
                                                   : orders ? nb::cast(as_integer(stream->handle()))
                                                            : nb::cast(is_jax ? 1 : -1));
  const auto* const managed = open_capsule<dlpack::Managed>(capsule);
  const auto* const legacy = open_capsule<dlpack::LegacyManaged>(capsule);
  if (managed != nullptr ? managed->version.major != 1 : legacy == nullptr) {
    fail<BadValue>("gave {} from __dlpack__, which is no tensor of DLPack 0 or 1", show(capsule));
  }
  const std::uint64_t flags = managed != nullptr ? managed->flags : 0;
  const dlpack::Tensor& tensor = managed != nullptr ? managed->tensor : legacy->tensor;
  // A write to a copy would be lost.
  Array array = from_tensor(
      tensor, is_frozen || (flags & (dlpack::read_only_flag | dlpack::copied_flag)) != 0,
      (flags & dlpack::padded_flag) != 0);
  if (type.starts_with("cuda.core") && type.ends_with(".Buffer")) {
    array.view = as_untyped(array.view.address(), static_cast<std::int64_t>(array.view.size()));
  }
  if (!is_jax) {  // JAX cannot donate an array while its capsule lives.
    array.owner = capsule;
  }
  return array;
}

[[noreturn]] void fail_export(const nb::python_error& error) {
  const auto reason = nb::cast<std::string>(nb::str{error.value()});
  fail<BadValue>("is a tensor that PyTorch cannot export: {}", reason.substr(0, reason.find('\n')));
}

void refuse_pending_sign(nb::handle tensor, const char* question) {
  if (nb::cast<bool>(tensor.attr(question)())) {
    fail<BadValue>("is a lazily conjugated tensor; call resolve_conj() and resolve_neg() first");
  }
}

Array from_torch_exchange(nb::handle object, const dlpack::Exchange& exchange) {
  dlpack::Tensor tensor{};
  if (exchange.view(object.ptr(), &tensor) != 0) {
    fail_export(nb::python_error{});
  }
  Array array = from_tensor(tensor, false);
  // Only a complex tensor, or its imaginary part, can have a sign that is yet to be applied.
  const bool is_complex = detail::is_complex(array.view.element());
  if (is_complex || array.view.size() == 1 || !array.view.is_contiguous()) {
    refuse_pending_sign(object, is_complex ? "is_conj" : "is_neg");
  }
  return array;
}

/// Reads a tensor before PyTorch 2.10. There `__dlpack__` ignores a pending negation, and refuses a
/// tensor that has a gradient or, in most versions, FP8.
Array from_older_torch(nb::handle object) {
  refuse_pending_sign(object, "is_conj");
  refuse_pending_sign(object, "is_neg");
  const bool has_gradient = nb::getattr(object, "requires_grad", Py_False).ptr() == Py_True;
  const nb::object tensor = has_gradient ? object.attr("detach")() : nb::borrow(object);
  const nb::object dtype = nb::getattr(tensor, "dtype", nb::none());
  const auto name = nb::cast<std::string>(nb::str{dtype});
  try {
    if (!name.starts_with("torch.float8") && !name.starts_with("torch.float4")) {
      return from_dlpack(tensor, nullptr);
    }
    Array array =
        from_dlpack(tensor.attr("view")(imported(nb::str{"torch"}).attr("uint8")), nullptr);
    const auto type = to_dlpack(element_of_dtype(to_dtype(dtype)));
    array.view = {array.view.address(), type ? element_of_dlpack(*type) : array.view.element(),
                  array.view.shape(), array.view.strides()};
    return array;
  } catch (const nb::python_error& error) {
    fail_export(error);
  }
}

Array from_torch(nb::handle object) {
  const dlpack::Exchange* const exchange = torch_exchange_for(object);
  Array array =
      exchange != nullptr ? from_torch_exchange(object, *exchange) : from_older_torch(object);
  if (array.device >= 0) {
    if (lacks_storage(array.view.address())) {
      array.view = {nullptr, array.view.element(), array.view.shape(), array.view.strides()};
    }
    array.producer = torch_stream(array.device);
    array.is_reused_in_order = true;
  }
  return array;
}

std::optional<Array> from_host(nb::handle object) {
  nb::object held = nb::borrow(object);
  if (!nb::hasattr(object, "__array_interface__")) {
    if (PyObject_CheckBuffer(object.ptr()) == 0) {
      return std::nullopt;
    }
    held = nb::module_::import_("numpy").attr("asarray")(
        nb::steal(PyMemoryView_FromObject(object.ptr())));
  }
  return Array{from_interface(held, held.attr("__array_interface__")), Array::host, {}, {}, held};
}

std::optional<Array> from_protocols(nb::handle object, const StreamRef* stream) {
  static const nb::handle cuda_interface = interned("__cuda_array_interface__");
  if (nb::hasattr(object, "__dlpack_device__") && !nb::hasattr(object, "__array_interface__")) {
    try {
      return from_dlpack(object, stream);
    } catch (const nb::python_error& error) {  // DLPack has no records.
      if (!error.matches(PyExc_BufferError) || !find_attribute(object, cuda_interface).is_valid()) {
        throw;
      }
    }
  }
  if (const nb::object interface = find_attribute(object, cuda_interface); interface.is_valid()) {
    return from_cuda_interface(object, interface);
  }
  const std::string type = type_name_of(object);
  if (type == "cupy.cuda.memory.MemoryPointer") {
    return from_cupy_pointer(object);
  }
  std::optional<Array> array = from_host(object);
  if (array && type == "cupy.cuda.pinned_memory.PinnedMemoryPointer") {
    array->view = as_untyped(array->view.address(), static_cast<std::int64_t>(array->view.size()));
  }
  return array;
}

std::optional<Array> from_any_library(nb::handle object, const StreamRef* stream) {
  if (is_torch_tensor(object)) {
    return from_torch(object);
  }
  if (is_cupy_array(object)) {
    return from_cupy(object);
  }
  if (nb::isinstance<Closable<SharedBuffer>>(object)) {
    const SharedBuffer buffer = nb::cast<const Closable<SharedBuffer>&>(object).get();
    return Array{buffer->view(), buffer->device(), std::nullopt, buffer};
  }
  return from_protocols(object, stream);
}

}  // namespace

std::optional<Array> read_array(nb::handle object, const StreamRef* stream) {
  std::optional<Array> array = from_any_library(object, stream);
  if (array && array->view.address() == nullptr && !array->view.empty()) {
    fail<BadValue>("has {} elements but no memory, as when its storage has been freed",
                   array->view.size());
  }
  return array;
}

Array require_array(nb::handle object, const StreamRef* stream) {
  std::optional<Array> array = read_array(object, stream);
  if (!array) {
    fail<BadValue>("is {}, but must be an array with __dlpack__ or __cuda_array_interface__",
                   show(object));
  }
  return std::move(*array);
}

std::optional<int> device_of_array(nb::handle object) {
  static const auto names =
      std::to_array({interned("__dlpack_device__"), interned("__cuda_array_interface__")});
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
      std::ranges::none_of(names, [&](nb::handle name) { return nb::hasattr(object, name); })) {
    return std::nullopt;
  }
  try {
    const std::optional<Array> array = read_array(object, nullptr);
    return array && array->device >= 0 ? std::optional{array->device} : std::nullopt;
  } catch (const BadValue&) {  // The error is raised later, with the argument's name.
    return std::nullopt;
  }
}

void require_unchanged(const AnyArrayView& now, const AnyArrayView& given, bool allows_reshape) {
  if (now.address() != given.address()) {
    fail<BadValue>("has moved to other memory since it was given, as after a resize");
  }
  bool has_same_layout = now.shape() == given.shape();
  for (std::size_t axis = 0; has_same_layout && axis < now.rank(); ++axis) {
    has_same_layout = now.shape()[axis] == 1 || now.strides()[axis] == given.strides()[axis];
  }
  const bool is_reshaped =
      now.is_contiguous() && given.is_contiguous() && now.size() == given.size();
  if (!(has_same_layout || (allows_reshape && is_reshaped)) || now.element() != given.element()) {
    const auto describe = [](const AnyArrayView& view) {
      return fmt::format("{} of shape {} and strides {}", to_string(view.element()),
                         to_string(view.shape()), to_string(view.strides()));
    };
    fail<BadValue>("was {} when it was given, but is now {}", describe(given), describe(now));
  }
}

bool is_device_accessible(const Array& array) {
  return array.device != Array::host || detail::is_in_reach_of_kernels(array.view);
}

void require_on_device(const Array& array) {
  if (!is_device_accessible(array)) {
    fail<BadValue>(
        "is a host array that is not pinned; move it to the GPU first, as with "
        "kiln.Buffer.from_array");
  }
}

}  // namespace kiln::bindings
