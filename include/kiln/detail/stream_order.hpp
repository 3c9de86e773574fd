#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "kiln/buffer.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/stream.hpp"

// The rules that order work on arrays from several streams, for the front ends that track them.
namespace kiln::detail {

/// As `==`, but a default stream that came without a device takes the current one.
KILN_API bool is_same_stream(StreamRef left, StreamRef right);

/// Makes `stream` wait for `producer`. Throws if that would draw it into a capture.
KILN_API void follow(StreamRef stream, StreamRef producer);

/// Drops `owner`, on any thread, once the work that `stream` has been given so far is done. In a
/// capture, the graph keeps it.
KILN_API void release_after(StreamRef stream, std::shared_ptr<void> owner);

/// Memory, with the streams whose work may still be using it. Reads wait for the last write and may
/// overlap each other; a write and the release wait for both. It is for one thread at a time.
class KILN_API OrderedMemory {
 public:
  /// `memory` is empty if it is someone else's to release.
  OrderedMemory(const Stream& stream, Buffer<std::byte> memory)
      : memory_{std::move(memory)}, writer_{stream} {}
  OrderedMemory(const OrderedMemory&) = delete;
  OrderedMemory& operator=(const OrderedMemory&) = delete;
  ~OrderedMemory();

  const Buffer<std::byte>& memory() const { return memory_; }
  /// The stream of the last write.
  const Stream& stream() const { return writer_; }

  /// Whether work on `stream` has nothing to wait for.
  bool is_ready_on(StreamRef stream, bool to_write) const;
  /// Makes `stream` wait for the last write and, if it is to write, for the reads since.
  void prepare(const Stream& stream, bool to_write);
  /// Readies the memory for streams that Kiln does not know. Returns the stream that they must
  /// wait for.
  Stream prepare_export();

 private:
  void wait_for_readers(StreamRef stream) const;

  Buffer<std::byte> memory_;
  Stream writer_;
  std::vector<Stream> readers_;  ///< The other streams that have waited for the last write.
};

/// One call that puts work on a stream: what must come before it, and what after.
class KILN_API Submission {
 public:
  /// A caller who named no stream cannot wait for it, so their libraries' streams are made to.
  Submission(StreamRef stream, bool was_named) : stream_{stream}, was_named_{was_named} {}

  void use(OrderedMemory& memory, bool to_write);
  /// For another library's array, whose work so far is on `producer`.
  void use(StreamRef producer);

  /// Makes the stream wait for what it uses. Memory may ask `own` for the stream, to keep.
  void begin(const std::function<Stream()>& own);
  /// After `begin`: whether later work on `producer` comes after this, so that its library may
  /// reuse an array's memory as soon as that is dropped.
  bool precedes(StreamRef producer) const;
  /// For when the work is on the stream. `owners`, unless null, live until it is done.
  void end(std::shared_ptr<void> owners) const;

 private:
  StreamRef stream_;
  bool was_named_;
  std::vector<StreamRef> producers_;                      ///< Other streams.
  std::vector<std::pair<OrderedMemory*, bool>> unready_;  ///< With whether each is written.
};

}  // namespace kiln::detail
