// Buffer, pinned memory, copies and fill.

#include <nanobind/ndarray.h>

#include "python/bind.hpp"
#include "python/elements.hpp"
#include "python/exports.hpp"
#include "python/scalars.hpp"
#include "python/stream_work.hpp"

namespace kiln::bindings {
namespace {

using PyBuffer = Closable<SharedBuffer>;
using HostArray = KILN_ANNOTATED("numpy.typing.NDArray[typing.Any]");

const Array& use_contiguous(StreamWork& work, const char* name, nb::handle object, bool to_write) {
  return with_subject(
      [&] { return name; },
      [&]() -> const Array& {
        const Array& array = work.require(object, to_write);
        const AnyArrayView& view = array.view;
        if (!view.is_contiguous()) {
          fail<BadValue>("has the shape {} and the strides {}, but must be contiguous in C order",
                         to_string(view.shape()), to_string(view.strides()));
        }
        if (to_write && view.is_read_only()) {
          fail<BadValue>("is read-only");
        }
        return array;
      });
}

bool is_raw(nb::handle object, const Array& array) {
  return array.is_untyped() || PyBytes_Check(object.ptr()) || PyByteArray_Check(object.ptr());
}

void copy_array(const StreamObject& stream, const AnyObject& source, const AnyObject& destination) {
  StreamWork work{stream, std::array{destination.ptr(), source.ptr()}};
  const Array& read = use_contiguous(work, "the source of a copy", source, false);
  const Array& written = use_contiguous(work, "the destination of a copy", destination, true);
  const AnyArrayView& from = read.view;
  const AnyArrayView& to = written.view;
  const std::size_t bytes = to.size() * to.element().size;
  const bool agree =
      is_raw(source, read) || is_raw(destination, written)
          ? from.size() * from.element().size == bytes
          : detail::is_same_element(from.element(), to.element()) && from.size() == to.size();
  if (!agree) {
    fail("cannot copy {} of shape {} to {} of shape {}: a copy neither converts nor broadcasts",
         to_string(from.element()), to_string(from.shape()), to_string(to.element()),
         to_string(to.shape()));
  }
  work.submit([&](StreamRef on) {
    detail::copy(on, from.address(), bytes, const_cast<void*>(to.address()), bytes, 1);
  });
}

void fill_array(const StreamObject& stream, const AnyObject& destination, const AnyObject& value) {
  StreamWork work{stream, std::array{destination.ptr()}};
  const Array& array = use_contiguous(work, "the destination of a fill", destination, true);
  with_subject([] { return "the destination of a fill"; }, [&] { require_on_device(array); });
  const AnyArrayView& to = array.view;
  const Type& element =
      to.element().kind == TypeKind::none ? type_of<std::uint8_t>() : to.element();
  Scalars scalars;
  detail::Argument argument =
      with_subject([] { return "the value of a fill"; },
                   [&] {
                     const auto plain = scalars.read(value, element);
                     return plain ? *plain : scalars.read_other(value, element);
                   });
  const void* const bytes = detail::convert_argument(argument, element);
  work.submit([&](StreamRef on) {
    detail::fill(on, const_cast<void*>(to.address()), to.size(), bytes, element.size);
  });
}

PyBuffer from_array(const AnyObject& given, const StreamObject& stream) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::object source = given;
  std::optional<Array> array = with_subject([] { return "the source of a Buffer"; },
                                            [&] { return read_array(source, nullptr); });
  if (!array || (array->device == Array::host && !array->view.is_contiguous())) {
    source = nb::hasattr(source, "contiguous") ? source.attr("contiguous")()
                                               : numpy.attr("asarray")(source, "order"_a = "C");
    array = with_subject([] { return "the source of a Buffer"; },
                         [&] { return require_array(source, nullptr); });
  }
  const Type& element = array->view.element();
  const nb::object own_dtype = nb::getattr(source, "dtype", nb::none());
  const nb::object dtype = nb::hasattr(own_dtype, "hasobject") ? own_dtype : dtype_of(element);

  StreamWork work{stream, std::array{source.ptr()}};
  const AnyArrayView& from = use_contiguous(work, "the source of a Buffer", source, false).view;
  PyBuffer buffer = allocate_buffer(work.stream().to_owned(), from.shape(), dtype);
  const DeviceSpan<std::byte> to = buffer.get()->order().memory();
  work.submit([&](StreamRef on) {
    if (array->device == Array::host) {
      detail::upload(on, from.address(), to.data(), to.size());
    } else {
      detail::copy(on, from.address(), to.size(), to.data(), to.size(), 1);
    }
  });
  return buffer;
}

HostArray to_host(nb::handle_t<PyBuffer> self, const StreamObject& stream) {
  const SharedBuffer buffer = nb::cast<const PyBuffer&>(self).get();
  const nb::object on =
      stream.is_none() ? nb::cast(Closable{buffer->order().stream()}) : nb::borrow(stream);
  const BorrowedStream held = to_stream(on);
  if (held.ref.is_capturing()) {
    fail("a Buffer cannot be fetched during a capture, as nothing has run yet");
  }
  const nb::object result = nb::module_::import_("numpy").attr("empty")(
      to_python(buffer->view().shape()), buffer->dtype());
  interruptibly([&] { held.ref.synchronize(); });  // The copy could not be broken off.
  copy_array(on, nb::borrow(self), result);
  without_gil([&] { held.ref.synchronize(); });
  return result;
}

HostArray empty_pinned(const ShapeObject& shape, const AnyObject& type,
                       const DeviceObject& device) {
  const nb::object dtype = to_dtype(type);
  const AnyArrayView view{nullptr, element_of(dtype), to_extents(shape, "the shape")};
  const std::size_t size = detail::byte_count(view.size(), view.element().size);
  using Memory = Closable<PinnedBuffer<std::uint8_t>>;
  const auto pinned = without_gil([size, on = to_device(device)] {
    return PinnedBuffer<std::uint8_t>{std::max<std::size_t>(size, 1), on};
  });
  const nb::capsule owner{new Memory{pinned},
                          [](void* held) noexcept { delete static_cast<Memory*>(held); }};
  const nb::object bytes =
      nb::cast(nb::ndarray<nb::numpy, std::uint8_t>{pinned.data(), {size}, owner});
  return bytes.attr("view")(dtype).attr("reshape")(to_python(view.shape()));
}

nb::object to_dlpack_capsule(const PyBuffer& self, std::optional<std::intptr_t> stream,
                             std::optional<std::pair<int, int>> max_version,
                             std::optional<std::pair<int, int>> device, std::optional<bool> copy) {
  const SharedBuffer buffer = self.get();
  if (copy == true || (device && *device != std::pair{dlpack::cuda, buffer->device()})) {
    throw nb::buffer_error(
        "a kiln.Buffer is exported only as it stands; use to_host or from_array for a copy");
  }
  return export_to_dlpack(buffer, stream, max_version && max_version->first >= 1);
}

nb::capsule share_buffer(const PyBuffer& self) {
  const SharedBuffer buffer = self.get();
  if (buffer->order().memory().empty() && !buffer->view().empty()) {
    fail("a module's variable is no C++ Buffer; share the Module");
  }
  buffer->order().prepare_export();
  return capsule_of(buffer->order().memory());
}

void close_after(nb::handle_t<PyBuffer> self, const StreamObject& stream) {
  auto& buffer = nb::cast<PyBuffer&>(self);
  if (!buffer.is_closed()) {
    StreamWork work{stream, std::array{self.ptr()}};
    with_subject([] { return "the buffer"; }, [&] { work.require(self, false); });
    work.submit([](StreamRef /*on*/) {});
  }
  buffer.close();
}

void bind_buffer(nb::module_& module) {
  closed_by_with(closable_class<SharedBuffer>(module, "Buffer",
                                              "A contiguous array on a GPU, which any library can "
                                              "take through DLPack or the CUDA array interface.",
                                              nb::dynamic_attr{}))
      .def(
          "__init__",
          [](PyBuffer* self, const ShapeObject& shape, const AnyObject& dtype,
             const StreamObject& stream) {
            const Stream on = given_or_implied(stream).to_owned();
            new (self) PyBuffer{allocate_buffer(on, to_extents(shape, "the shape"), dtype)};
          },
          "shape"_a, "dtype"_a = nb::none(), "stream"_a = nb::none(),
          "Allocates in the stream's order, and leaves the elements uninitialised. `dtype` is "
          "NumPy's or PyTorch's, or a name. With none, it is bytes that any pointer takes.")
      .def_static("from_array", &from_array, "array"_a, "stream"_a = nb::none(),
                  "A copy of a contiguous array on the GPU, or of any on the host, which may "
                  "change once this returns.")
      .def("to_host", &to_host, "stream"_a = nb::none(),
           "A NumPy copy. It waits for the buffer's last write.")
      .def_prop_ro(
          "shape", [](const PyBuffer& self) { return to_python(self.get()->view().shape()); },
          "The extent of each axis.")
      .def_prop_ro(
          "dtype",
          [](const PyBuffer& self) -> AnyObject { return nb::borrow(self.get()->dtype()); },
          "A numpy.dtype.")
      .def_prop_ro(
          "size", [](const PyBuffer& self) { return self.get()->view().size(); },
          "The count of elements.")
      .def_prop_ro(
          "nbytes",
          [](const PyBuffer& self) {
            return self.get()->view().size() * self.get()->view().element().size;
          },
          "The count of bytes.")
      .def_prop_ro(
          "device", [](const PyBuffer& self) { return Device{self.get()->device()}; },
          "The device that holds the memory.")
      .def_prop_ro(
          "device_id", [](const PyBuffer& self) { return self.get()->device(); },
          "The number of its device.")
      .def("close", &close_after, "stream"_a,
           "Closes the buffer, as in cuda.core: the memory is freed only after that stream's work "
           "so far.")
      .def_prop_ro(
          "stream", [](const PyBuffer& self) { return Closable{self.get()->order().stream()}; },
          "The stream on which Kiln last wrote it.")
      .def_prop_ro(
          "handle",
          [](const PyBuffer& self) {
            self.get()->order().memory().mark_exported();
            return as_integer(self.get()->view().address());
          },
          "Its address. Kiln orders no work that uses this, and so the memory is not reused before "
          "the device has been idle.")
      .def("__dlpack__", &to_dlpack_capsule, nb::kw_only{}, "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const PyBuffer& self) { return std::pair{dlpack::cuda, self.get()->device()}; })
      .def_prop_ro("__cuda_array_interface__",
                   [](nb::handle_t<PyBuffer> self) -> KILN_ANNOTATED("dict[str, typing.Any]") {
                     return nb::object{
                         export_to_cuda_interface(self, nb::cast<const PyBuffer&>(self).get())};
                   })
      .def("__repr__",
           [](const PyBuffer& self) -> std::string {
             if (self.is_closed()) {
               return "<kiln.Buffer, closed>";
             }
             const SharedBuffer buffer = self.get();
             return fmt::format("<kiln.Buffer of {} {} on device {}>",
                                to_string(buffer->view().shape()),
                                to_string(buffer->view().element()), buffer->device());
           })
      .def("_kiln_share", &share_buffer);
}

}  // namespace

void bind_memory(nb::module_& module) {
  bind_buffer(module);
  module.def(
      "empty_pinned", &empty_pinned, "shape"_a, "dtype"_a = "uint8", "device"_a = nb::none(),
      "A NumPy array in page-locked memory, which copies reach without holding up the host.");
  module.def("copy", &copy_array, "stream"_a.none(), "source"_a, "destination"_a,
             "Copies between contiguous arrays of one type and size, each on the host or a GPU.\n\n"
             "The stream may be None. Wait for it before you use a host destination, or change a "
             "pinned source.");
  module.def("fill", &fill_array, "stream"_a.none(), "destination"_a, "value"_a,
             "Sets every element of a contiguous array on a GPU. The stream may be None.");
}

}  // namespace kiln::bindings
