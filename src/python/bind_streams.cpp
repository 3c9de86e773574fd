// Device, Stream and Event.

#include <bit>

#include "python/bind.hpp"
#include "python/buffer.hpp"
#include "python/libraries.hpp"
#include "python/streams.hpp"
#include "support/environment.hpp"

namespace kiln::bindings {
namespace {

using PyStream = Closable<Stream>;
using PyEvent = Closable<Event>;

BorrowedStream stream_of_device(nb::handle given, Device device) {
  BorrowedStream stream = to_stream(given);
  if (is_default(stream.ref) && !stream.own) {
    stream.ref = stream_on(stream.ref.handle(), device.id());
  }
  if (stream.ref.device() != device) {
    fail("the stream is on device {}, but this is device {}", stream.ref.device().id(),
         device.id());
  }
  return stream;
}

PyStream create_stream(Device device, int priority, bool blocking) {
  return PyStream{without_gil([&] { return Stream{device, {priority, blocking}}; })};
}

PyStream create_or_wrap(Device device, const StreamObject& given, const AnyObject& options,
                        int priority, bool blocking) {
  if (given.is_none()) {
    bool nonblocking = !blocking;
    if (!options.is_none()) {
      read_option(options, "priority", priority);
      read_option(options, "nonblocking", nonblocking);
    }
    return create_stream(device, priority, !nonblocking);
  }
  if (priority != 0 || blocking || !options.is_none()) {
    fail("a stream that exists already takes no options");
  }
  return PyStream{stream_of_device(given, device).to_owned()};
}

/// The legacy stream, or the per-thread one if cuda.core's environment variable asks for that.
PyStream default_stream(Device device) {
  const bool is_per_thread =
      detail::environment("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM").value_or("0") != "0";
  return PyStream{Stream::wrap(
      is_per_thread ? StreamRef::per_thread(device) : StreamRef::legacy(device), nullptr)};
}

Closable<SharedBuffer> allocate_bytes(Device device, std::int64_t size,
                                      const StreamObject& stream) {
  const BorrowedStream on =
      stream.is_none() ? implied_stream(device.id()) : stream_of_device(stream, device);
  return allocate_buffer(on.to_owned(), size, nb::none());
}

void bind_device(nb::class_<Device>& type) {
  const auto release_gil = nb::call_guard<WithoutGil>{};
  type.def(
          "__init__",
          [](Device* self, const DeviceObject& id, const DeviceObject& device_id) {
            new (self) Device{to_device(either_keyword(id, "id", device_id, "device_id"))};
          },
          "id"_a = nb::none(), nb::kw_only{}, "device_id"_a = nb::none(),
          "By default, the device of the thread's current context, or else device 0.")
      .def_static("count", &Device::count, release_gil,
                  "The number of devices; 0 where there is no driver or no GPU.")
      .def_prop_ro("id", &Device::id, "Its number, as the CUDA runtime counts.")
      .def_prop_ro("device_id", &Device::id, "cuda.core's name for `id`.")
      .def_prop_ro("name", &Device::name, "The product name, such as 'NVIDIA H200'.")
      .def_prop_ro("arch", &Device::arch, "The architecture, such as 'sm_90'.")
      .def_prop_ro(
          "compute_capability",
          [](Device self) {
            return std::pair{self.compute_capability() / 10, self.compute_capability() % 10};
          },
          "The major and minor version, such as (9, 0).")
      .def_prop_ro("multiprocessor_count", &Device::multiprocessor_count,
                   "The number of streaming multiprocessors.")
      .def("attribute", &Device::attribute, "attribute"_a,
           "Returns the value of any CUdevice_attribute.")
      .def(
          "memory",
          [](Device self) {
            const MemoryInfo memory = self.memory();
            return std::pair{memory.free, memory.total};
          },
          release_gil, "The free and the total bytes.")
      .def("set_current", &Device::make_current, release_gil,
           "Makes its primary context the thread's current one, which makes this the default "
           "device.")
      .def("create_stream", &create_or_wrap, "obj"_a = nb::none(), "options"_a = nb::none(),
           nb::kw_only{}, "priority"_a = 0, "blocking"_a = false,
           "As Stream(device) or, given another library's stream, as Stream.wrap. `options` are "
           "cuda.core's.")
      .def_prop_ro("default_stream", &default_stream,
                   "Its legacy default stream, or the per-thread one if "
                   "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM is set and not 0.")
      .def("allocate", &allocate_bytes, "size"_a, "stream"_a = nb::none(),
           "As Buffer(size): bytes that any pointer takes.")
      .def("synchronize", &Device::synchronize, release_gil, "Waits for all its work.")
      .def("sync", &Device::synchronize, release_gil, "cuda.core's name for `synchronize`.")
      .def("__hash__", &Device::id)
      .def("__repr__", [](Device self) { return fmt::format("kiln.Device({})", self.id()); })
      .def("_kiln_share", &capsule_of<Device>);
  compare_by_value(type);
}

void wait(const PyStream& self,
          const KILN_ANNOTATED("Event | kiln._protocols.StreamLike") & other) {
  if (nb::isinstance<PyEvent>(other)) {
    self.get().wait(nb::cast<const PyEvent&>(other).get());
  } else {
    self.get().wait(to_stream(other).ref);
  }
}

PyStream from_handle(std::uintptr_t handle, const DeviceObject& device) {
  const int id = handle <= 2 ? to_device(device).id() : -1;
  return PyStream{Stream::wrap(stream_on(std::bit_cast<void*>(handle), id), nullptr)};
}

void bind_stream(nb::class_<PyStream>& type) {
  type.def(
          "__init__",
          [](PyStream* self, const DeviceObject& device, int priority, bool blocking) {
            new (self) PyStream{create_stream(to_device(device), priority, blocking)};
          },
          "device"_a = nb::none(), nb::kw_only{}, "priority"_a = 0, "blocking"_a = false,
          "Lower priorities run first. A blocking stream synchronises with the legacy default one.")
      .def_static(
          "wrap", [](const StreamObject& stream) { return PyStream{to_stream(stream).to_owned()}; },
          "stream"_a, "Wraps another library's stream, and keeps it alive.")
      .def_static("from_handle", &from_handle, "handle"_a, "device"_a = nb::none(),
                  "Wraps a cudaStream_t, which must outlive the result. 0 and 1 are the legacy "
                  "default stream of `device`, and 2 its per-thread stream.")
      .def_prop_ro("handle", &handle_of<Stream>, "The cudaStream_t.")
      .def_prop_ro(
          "device", [](const PyStream& self) { return self.get().device(); },
          "The device that runs its work.")
      .def_prop_ro("priority", method_without_gil<Stream>(&Stream::priority),
                   "Lower numbers run first.")
      .def_prop_ro("is_blocking", method_without_gil<Stream>(&Stream::is_blocking),
                   "Whether it synchronises with the legacy default stream.")
      .def_prop_ro("is_capturing", method_without_gil<Stream>(&Stream::is_capturing),
                   "Whether its work goes into a graph.")
      .def("query", method_without_gil<Stream>(&Stream::query),
           "Whether all work so far has finished.")
      .def("synchronize", method_without_gil<Stream>(&Stream::synchronize),
           "Waits for all work so far.")
      .def("sync", method_without_gil<Stream>(&Stream::synchronize),
           "cuda.core's name for `synchronize`.")
      .def("wait", &wait, "other"_a,
           "Makes later work wait for an event, or for a stream's work so far, without blocking "
           "the host.")
      .def(
          "record",
          [](const PyStream& self, bool timing, bool blocking) {
            return PyEvent{Event{self.get(), {timing, blocking}}};
          },
          nb::kw_only{}, "timing"_a = false, "blocking"_a = false,
          "Records a new Event on this stream.")
      .def("__cuda_stream__", [](const PyStream& self) { return std::pair{0, handle_of(self)}; })
      .def(
          "__enter__",
          [](nb::handle_t<PyStream> self) {
            enter_stream(nb::cast<const PyStream&>(self).get(), self.ptr());
            return nb::borrow(self);
          },
          nb::sig("def __enter__(self) -> typing.Self"))
      .def("__exit__",
           [](nb::handle_t<PyStream> self, const nb::args& /*error*/) { leave_stream(self.ptr()); })
      .def(
          "__eq__",
          [](const PyStream& left, const PyStream& right) { return left.get() == right.get(); },
          nb::is_operator{}, nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &handle_of<Stream>)
      .def("__repr__",
           [](const PyStream& self) {
             return self.is_closed() ? "<kiln.Stream, closed>"
                                     : fmt::format("<kiln.Stream {:#x}>", handle_of(self));
           })
      .def("_kiln_share", &share_closable<Stream>);
}

void bind_event(nb::class_<PyEvent>& type) {
  type.def(
          "__init__",
          [](PyEvent* self, const StreamObject& stream, bool timing, bool blocking) {
            const BorrowedStream held = given_or_implied(stream);
            new (self) PyEvent{without_gil([&] { return Event{held.ref, {timing, blocking}}; })};
          },
          "stream"_a = nb::none(), nb::kw_only{}, "timing"_a = false, "blocking"_a = false,
          "Marks the stream's work so far. With `blocking`, `synchronize` sleeps and does not "
          "spin.")
      .def(
          "record",
          [](const PyEvent& self, const StreamObject& stream) {
            self.get().record(given_or_implied(stream).ref);
          },
          "stream"_a = nb::none(), "Records the event again, to mark the stream's work so far.")
      .def("query", method_without_gil<Event>(&Event::query),
           "Whether the marked work has finished.")
      .def("synchronize", method_without_gil<Event>(&Event::synchronize),
           "Waits for the marked work.")
      .def("sync", method_without_gil<Event>(&Event::synchronize),
           "cuda.core's name for `synchronize`.")
      .def(
          "__sub__",
          [](const PyEvent& end, const PyEvent& start) {
            return without_gil(
                [last = end.get(), first = start.get()] { return (last - first).count(); });
          },
          nb::is_operator{},
          "The milliseconds between two events made with `timing`. It waits for both.")
      .def_prop_ro("handle", &handle_of<Event>, "The cudaEvent_t.")
      .def("_kiln_share", &share_closable<Event>);
}

}  // namespace

void bind_streams(nb::module_& module) {
  nb::class_<Device> device{module, "Device", "A GPU. Making one starts no context."};
  auto stream = closable_class<Stream>(module, "Stream",
                                       "A queue of GPU work. A `with` block makes it this thread's "
                                       "current one, and does not close it.");
  auto event =
      closed_by_with(closable_class<Event>(module, "Event", "A point in a stream's work."));
  bind_device(device);
  bind_stream(stream);
  bind_event(event);
  module.def(
      "current_stream",
      [](const DeviceObject& of) {
        return PyStream{
            implied_stream(of.is_none() ? std::nullopt : std::optional{to_device(of).id()})
                .to_owned()};
      },
      "device"_a = nb::none(),
      "Where work goes if no stream is given: that of the innermost `with` block of a "
      "kiln.Stream, else PyTorch's current one, else CuPy's, else the legacy default stream.");
}

}  // namespace kiln::bindings
