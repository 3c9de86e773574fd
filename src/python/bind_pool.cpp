// MemoryPool, and allocators written in Python.

#include <mutex>

#include "python/arrays.hpp"
#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

/// Allocates by calling a Python function, and holds the array that it returns until the work on it
/// is done.
class FunctionAllocator final : public Allocator {
 public:
  explicit FunctionAllocator(nb::handle function) : function_{share_object(function)} {}

  void* allocate(StreamRef stream, std::size_t bytes) override {
    const nb::gil_scoped_acquire gil;
    const nb::object owner = call(stream, bytes);
    if (owner.is_none()) {
      return nullptr;
    }
    const Array array = with_subject([] { return "what the allocator gave"; },
                                     [&] { return checked_array(owner, stream, bytes); });
    if (array.buffer) {
      detail::follow(stream, array.buffer->order().prepare_export());
    } else if (array.producer) {
      detail::follow(stream, *array.producer);
    }
    void* const address = const_cast<void*>(array.view.address());
    std::shared_ptr<void> kept = share_object(owner);
    const std::scoped_lock lock{mutex_};
    owners_.emplace(address, std::move(kept));
    return address;
  }

  void deallocate(StreamRef stream, void* address, std::size_t /*bytes*/) noexcept override {
    std::unique_lock lock{mutex_};
    auto owner = owners_.extract(address);
    lock.unlock();
    try {
      detail::release_after(stream, std::move(owner.mapped()));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it runs no more work.
    }
  }

 private:
  /// Calls the function. Returns `None` if it is out of memory.
  nb::object call(StreamRef stream, std::size_t bytes) const {
    try {
      return nb::handle{static_cast<PyObject*>(function_.get())}(
          bytes, Closable{Stream::wrap(stream, nullptr)});
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_MemoryError) &&
          !type_name_of(error.value()).ends_with(".OutOfMemoryError")) {
        throw;
      }
      return nb::none();
    }
  }

  static Array checked_array(nb::handle owner, StreamRef stream, std::size_t bytes) {
    Array array = require_array(owner, &stream);
    const AnyArrayView& view = array.view;
    if ((array.device != stream.device().id() && array.device != Array::any_device) ||
        !view.is_contiguous() || view.is_read_only() || view.size() * view.element().size < bytes ||
        as_integer(view.address()) % 256 != 0) {
      fail<BadValue>(
          "must be a writable, contiguous array of {} bytes or more on device {}, aligned to 256",
          bytes, stream.device().id());
    }
    return array;
  }

  std::shared_ptr<void> function_;
  std::mutex mutex_;
  std::multimap<void*, std::shared_ptr<void>> owners_;
};

void set_allocator(const MemoryPool& self,
                   const KILN_ANNOTATED("collections.abc.Callable[[int, Stream], typing.Any]") &
                       function) {
  if (!function.is_none() && PyCallable_Check(function.ptr()) == 0) {
    fail("an allocator must be a function of the bytes and the stream, or None, but is {}",
         show(function));
  }
  const auto allocator =
      function.is_none() ? nullptr : std::make_shared<FunctionAllocator>(function);
  without_gil([&] { self.set_allocator(allocator); });
}

}  // namespace

void bind_pool(nb::module_& module) {
  const auto release_gil = nb::call_guard<WithoutGil>{};
  nb::class_<MemoryPool>{module, "MemoryPool",
                         "Where one device's buffers and stencils get their memory. It keeps what "
                         "they release, for the next allocation."}
      .def(
          "__init__",
          [](MemoryPool* self, const DeviceObject& device) {
            new (self) MemoryPool{to_device(device)};
          },
          "device"_a = nb::none(), "Refers to a device's pool, by default the current device's.")
      .def_prop_rw("max_size", &MemoryPool::max_size, &MemoryPool::set_max_size, release_gil,
                   "The unused bytes that it keeps past a synchronisation.",
                   nb::for_setter("Sets how many unused bytes it keeps."))
      .def_prop_ro("used", &MemoryPool::used, release_gil,
                   "The bytes that are in use or await their release.")
      .def_prop_ro("reserved", &MemoryPool::reserved, release_gil,
                   "The bytes that it has from the driver.")
      .def("trim", &MemoryPool::trim, release_gil,
           "Waits for the device, and gives all unused memory back to the driver.")
      .def(
          "set_allocator", &set_allocator, "function"_a.none(),
          "Makes later allocations call `function(bytes, stream)`, or use the pool again if it is "
          "None.\n\n"
          "The function returns any library's array, which is dropped once the work on it is done.")
      .def_prop_ro("device", &MemoryPool::device, "The device that the pool belongs to.")
      .def_prop_ro(
          "handle", [](const MemoryPool& self) { return as_integer(self.handle()); }, release_gil,
          "The cudaMemPool_t.");
}

}  // namespace kiln::bindings
