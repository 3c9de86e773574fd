#include "python/buffer.hpp"

#include "python/streams.hpp"

namespace kiln::bindings {
namespace {

void refuse_capture(StreamRef producer) {
  if (producer.is_capturing()) {
    fail(
        "an array's stream is being captured, but the stream given is not; use that one, or first "
        "make this one wait for it");
  }
}

}  // namespace

void follow(StreamRef stream, StreamRef producer) {
  if (!is_same_stream(stream, producer)) {
    refuse_capture(producer);
    stream.wait(producer);
  }
}

BufferState::BufferState(const Stream& stream, const Type& element, const Extents& shape,
                         std::shared_ptr<void> dtype)
    : device_{stream.device().id()},
      dtype_{std::move(dtype)},
      memory_{stream,
              detail::byte_count(AnyArrayView{nullptr, element, shape}.size(), element.size)},
      view_{memory_.data(), element, shape},
      writer_{stream} {}

BufferState::BufferState(const Stream& stream, const AnyArrayView& view, const Module& module,
                         std::shared_ptr<void> dtype)
    : device_{stream.device().id()},
      dtype_{std::move(dtype)},
      module_{module},
      view_{view},
      writer_{stream} {}

BufferState::~BufferState() {
  try {
    if (!readers_.empty()) {
      refuse_capture(writer_);
      wait_for_readers(writer_);
    }
  } catch (...) {
    memory_.mark_exported();
  }
}

bool BufferState::is_ready_on(StreamRef stream, bool to_write) const {
  const auto is_same = [&](StreamRef other) { return is_same_stream(stream, other); };
  return to_write ? is_same(writer_) && readers_.empty()
                  : is_same(writer_) || std::ranges::any_of(readers_, is_same);
}

void BufferState::prepare(const Stream& stream, bool to_write) {
  constexpr std::size_t max_readers = 16;
  if (!to_write && readers_.size() < max_readers) {
    follow(stream, writer_);
    readers_.push_back(stream);
    return;
  }
  refuse_capture(writer_);
  wait_for_readers(stream);
  if (memory_.empty()) {
    follow(stream, writer_);
  }
  memory_.release_on(stream);
  // Dropping a stream may run Python, so that comes last.
  std::vector<Stream> former = std::exchange(readers_, {});
  former.push_back(std::exchange(writer_, stream));
}

Stream BufferState::prepare_export() {
  memory_.mark_exported();
  if (!readers_.empty() && !writer_.is_capturing()) {
    wait_for_readers(writer_);
  }
  return writer_;
}

void BufferState::wait_for_readers(StreamRef stream) {
  for (const Stream& reader : readers_) {
    follow(stream, reader);
  }
}

}  // namespace kiln::bindings
