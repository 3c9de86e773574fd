#pragma once

#include "kiln/detail/stream_order.hpp"
#include "python/convert.hpp"

namespace kiln::bindings {

/// The state of a kiln.Buffer. The GIL guards it, but its destructor does not need the GIL.
class BufferState {
 public:
  /// Allocates on `stream`.
  BufferState(const Stream& stream, const Type& element, const Extents& shape,
              std::shared_ptr<void> dtype, bool is_untyped);
  /// A view of a module's variable.
  BufferState(const Stream& stream, AnyArrayView view, const Module& module,
              std::shared_ptr<void> dtype);

  const AnyArrayView& view() const { return view_; }
  int device() const { return device_; }
  nb::handle dtype() const { return static_cast<PyObject*>(dtype_.get()); }
  /// Whether it was made with no dtype. It is then bytes, which any pointer takes.
  bool is_untyped() const { return is_untyped_; }
  /// The memory and the streams that use it. For a module's variable, that memory is empty.
  detail::OrderedMemory& order() { return order_; }

 private:
  int device_;
  std::shared_ptr<void> dtype_;
  bool is_untyped_ = false;
  std::optional<Module> module_;
  detail::OrderedMemory order_;
  AnyArrayView view_;
};

using SharedBuffer = std::shared_ptr<BufferState>;

/// `dtype` is anything that names one, or `None` for bytes with no type.
Closable<SharedBuffer> allocate_buffer(const Stream& stream, const Extents& shape,
                                       nb::handle dtype);

}  // namespace kiln::bindings
