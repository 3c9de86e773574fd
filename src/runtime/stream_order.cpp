#include "kiln/detail/stream_order.hpp"

#include <algorithm>

#include "runtime/streams.hpp"

namespace kiln::detail {
namespace {

void refuse_capture(StreamRef producer) {
  if (producer.is_capturing()) {
    fail(
        "an array's stream is being captured, but the stream given is not; use that one, or first "
        "make this one wait for it");
  }
}

}  // namespace

bool is_same_stream(StreamRef left, StreamRef right) {
  return left == right || (left.handle() == right.handle() &&
                           (device_count() == 1 || left.device() == right.device()));
}

void follow(StreamRef stream, StreamRef producer) {
  if (!is_same_stream(stream, producer)) {
    refuse_capture(producer);
    stream.wait(producer);
  }
}

OrderedMemory::~OrderedMemory() {
  if (readers_.empty() || memory_.empty() || is_exported(BufferAccess::allocation(memory_))) {
    return;
  }
  try {
    if (would_disturb_capture(writer_) || std::ranges::any_of(readers_, would_disturb_capture)) {
      memory_.mark_exported();
    } else {
      wait_for_readers(writer_);
    }
  } catch (...) {
    memory_.mark_exported();
  }
}

bool OrderedMemory::is_ready_on(StreamRef stream, bool to_write) const {
  const auto is_same = [&](StreamRef other) { return is_same_stream(stream, other); };
  return to_write ? is_same(writer_) && readers_.empty()
                  : is_same(writer_) || std::ranges::any_of(readers_, is_same);
}

void OrderedMemory::prepare(const Stream& stream, bool to_write) {
  constexpr std::size_t max_readers = 16;
  if (!to_write && readers_.size() < max_readers) {
    follow(stream, writer_);
    readers_.push_back(stream);
    return;
  }
  refuse_capture(writer_);
  wait_for_readers(stream);
  // An allocation made in a capture is not on the stream that wrote it.
  if (memory_.empty() || is_exported(BufferAccess::allocation(memory_))) {
    follow(stream, writer_);
  } else {
    memory_.release_on(stream);
  }
  // Dropping a stream may run its owner's code, so that comes last.
  std::vector<Stream> former = std::exchange(readers_, {});
  former.push_back(std::exchange(writer_, stream));
}

Stream OrderedMemory::prepare_export() {
  require_usable(BufferAccess::allocation(memory_));
  memory_.mark_exported();
  if (!readers_.empty() && !writer_.is_capturing()) {
    wait_for_readers(writer_);
  }
  return writer_;
}

void OrderedMemory::wait_for_readers(StreamRef stream) const {
  for (const Stream& reader : readers_) {
    follow(stream, reader);
  }
}

void Submission::use(OrderedMemory& memory, bool to_write) {
  require_usable(BufferAccess::allocation(memory.memory()));
  if (!memory.is_ready_on(stream_, to_write)) {
    unready_.emplace_back(&memory, to_write);
  }
}

void Submission::use(StreamRef producer) {
  if (!is_same_stream(producer, stream_) && std::ranges::count(producers_, producer) == 0) {
    producers_.push_back(producer);
  }
}

void Submission::begin(const std::function<Stream()>& own) {
  // Captured work does not run now, and may not wait for work outside.
  if ((producers_.empty() && unready_.empty()) || stream_.is_capturing()) {
    producers_.clear();
    return;
  }
  for (const StreamRef producer : producers_) {
    follow(stream_, producer);
  }
  for (const auto& [memory, to_write] : unready_) {
    if (!memory->is_ready_on(stream_, to_write)) {  // It may have been given twice.
      memory->prepare(own(), to_write);
    }
  }
}

bool Submission::precedes(StreamRef producer) const {
  return is_same_stream(producer, stream_) ||
         (!was_named_ && std::ranges::count(producers_, producer) > 0);
}

void Submission::end(std::shared_ptr<void> owners) const {
  if (owners) {
    release_after(stream_, std::move(owners));
  }
  if (!was_named_) {
    for (const StreamRef producer : producers_) {
      producer.wait(stream_);
    }
  }
}

}  // namespace kiln::detail
