#pragma once

#include "python/convert.hpp"

namespace kiln::bindings {

/// What is behind a kiln.Buffer: an array, and the streams whose work may still be using it.
/// The GIL guards it, but its release needs none.
class BufferState {
 public:
  /// Allocates on `stream`.
  BufferState(const Stream& stream, const Type& element, const Extents& shape,
              std::shared_ptr<void> dtype);
  /// A view of a module's variable.
  BufferState(const Stream& stream, const AnyArrayView& view, const Module& module,
              std::shared_ptr<void> dtype);
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;
  ~BufferState();

  const AnyArrayView& view() const { return view_; }
  int device() const { return device_; }
  nb::handle dtype() const { return static_cast<PyObject*>(dtype_.get()); }
  /// That of its last write.
  const Stream& stream() const { return writer_; }
  /// Whether work on `stream` has nothing to wait for.
  bool is_ready_on(StreamRef stream, bool to_write) const;

  /// Makes `stream` wait for the last write and, if it is to write, for the reads since.
  void prepare(const Stream& stream, bool to_write);
  /// For use by streams unknown. Gives the stream after whose work so far it is free to use.
  Stream prepare_export();
  /// Empty for a variable.
  const Buffer<std::byte>& memory() const { return memory_; }

 private:
  void wait_for_readers(StreamRef stream);

  int device_;
  std::shared_ptr<void> dtype_;
  std::optional<Module> module_;
  Buffer<std::byte> memory_;
  AnyArrayView view_;

  Stream writer_;
  std::vector<Stream> readers_;  ///< Those other streams that have waited for the last write.
};

using SharedBuffer = std::shared_ptr<BufferState>;

/// Makes `stream` wait for `producer`, unless that would draw it into a capture.
void follow(StreamRef stream, StreamRef producer);

}  // namespace kiln::bindings
