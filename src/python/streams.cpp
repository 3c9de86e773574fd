#include "python/streams.hpp"

#include <atomic>
#include <bit>
#include <list>

#include "python/libraries.hpp"

namespace kiln::bindings {
namespace {

struct WithBlock {
  WithBlock(const Stream& entered, const void* of) : key{of}, stream{entered}, scope{entered} {}

  const void* key;
  Stream stream;
  int device = stream.device().id();
  StreamScope scope;  // So that C++ extensions see the same current stream.
};

/// This thread's open `with` blocks of streams, innermost first.
std::list<WithBlock>& blocks() {
  thread_local std::list<WithBlock> list;
  return list;
}

void* read_handle(nb::handle object) {
  static const nb::handle name = interned("__cuda_stream__");
  static const nb::handle torch_name = interned("cuda_stream");
  if (is_torch_stream(object)) {  // Its method is written in Python, and reads just this.
    return std::bit_cast<void*>(nb::cast<std::uintptr_t>(object.attr(torch_name)));
  }
  nb::object answer = find_attribute(object, name);
  if (!answer.is_valid() && is_cupy_stream(object)) {  // It has the protocol from CuPy 14 on.
    return std::bit_cast<void*>(nb::cast<std::uintptr_t>(object.attr("ptr")));
  }
  if (!answer.is_valid()) {
    fail("a stream must have __cuda_stream__, but {} has not{}", show(object),
         PyLong_Check(object.ptr()) ? "; pass a bare handle as kiln.Stream.from_handle(handle)"
                                    : "");
  }
  if (!PyTuple_Check(answer.ptr())) {  // In early versions of the protocol it was no method.
    answer = answer();
  }
  std::pair<int, std::uintptr_t> version_and_handle;
  if (!nb::try_cast(answer, version_and_handle) || version_and_handle.first != 0) {
    fail("__cuda_stream__ of {} gave {}, but must give (0, handle)", type_name_of(object),
         show(answer));
  }
  return std::bit_cast<void*>(version_and_handle.second);
}

bool is_not_legacy(const std::optional<StreamRef>& stream) {
  return stream && as_integer(stream->handle()) != 1;
}

}  // namespace

bool has_one_device() {
  static std::atomic<int> count{-1};
  if (count < 0) {
    count = PyGILState_Check() != 0 ? without_gil(Device::count) : Device::count();
  }
  return count == 1;
}

Stream BorrowedStream::to_owned() const {
  if (own) {
    return *own;
  }
  return Stream::wrap(is_default(ref) ? stream_on(ref.handle(), ref.device().id()) : ref,
                      owner.is_valid() ? share_object(owner) : nullptr);
}

BorrowedStream to_stream(nb::handle object) {
  static const nb::handle own_type = nb::type<Closable<Stream>>();
  static const nb::handle device_index = interned("device_index");
  if (object.type().is(own_type)) {
    const Stream& stream = nb::cast<const Closable<Stream>&>(object).peek();
    return {stream, stream};
  }
  void* const handle = read_handle(object);
  int device = -1;
  if (as_integer(handle) <= 2) {
    if (const nb::object index = find_attribute(object, device_index); index.is_valid()) {
      nb::try_cast(index, device);
    }
  }
  return {stream_on(handle, device), std::nullopt, nb::borrow(object)};
}

BorrowedStream implied_stream(std::optional<int> device) {
  for (const WithBlock& block : blocks()) {
    if (block.device == device.value_or(block.device)) {
      return {block.stream, block.stream};
    }
  }
  const int id = device ? *device : has_one_device() ? 0 : Device::current().id();
  if (const auto stream = torch_stream(id); stream && is_not_legacy(stream)) {
    return {*stream};  // PyTorch never destroys a stream.
  }
  nb::object owner;
  if (const auto stream = cupy_stream(id, &owner); stream && is_not_legacy(stream)) {
    return {*stream, std::nullopt, owner};
  }
  return {stream_on(nullptr, id)};
}

void enter_stream(const Stream& stream, const void* key) { blocks().emplace_front(stream, key); }

void leave_stream(const void* key) {
  const auto block = std::ranges::find(blocks(), key, &WithBlock::key);
  if (block != blocks().end()) {
    std::list<WithBlock> left;  // Its release may run Python, which may enter another.
    left.splice(left.end(), blocks(), block);
  }
}

}  // namespace kiln::bindings
