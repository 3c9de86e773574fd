#pragma once

#include "python/buffer.hpp"

// Reads any library's array: Kiln's, PyTorch's, CuPy's, or one with DLPack or an array interface.
namespace kiln::bindings {

/// An array of any library, as it stands during one call.
struct Array {
  static constexpr int host = -1;
  static constexpr int any_device = -2;  ///< Pinned or managed memory, or no elements.

  AnyArrayView view;
  int device = any_device;
  /// The stream whose work so far must come first. Empty if no wait is needed, or one was made.
  std::optional<StreamRef> producer{};
  SharedBuffer buffer{};  ///< Set for a kiln.Buffer, which knows its own streams.
  nb::object owner{};     ///< What keeps the memory, if the array itself may not.
  /// Whether its library's allocator reuses freed memory only for later work on `producer`.
  bool is_reused_in_order = false;

  /// Whether it is bytes that any pointer takes.
  bool is_untyped() const {
    return view.element().kind == TypeKind::none || (buffer && buffer->is_untyped());
  }
};

/// Reads an array, or returns nothing if `object` is none. `stream`, if given, is passed to
/// `__dlpack__`, so that the array's library makes it wait. Throws `BadValue`.
std::optional<Array> read_array(nb::handle object, const StreamRef* stream);

/// As `read_array`, but throws `BadValue` if `object` is no array.
Array require_array(nb::handle object, const StreamRef* stream);

/// The device of a valid array in one device's memory, or else nothing. It is quick for a number.
std::optional<int> device_of_array(nb::handle object);

/// Throws `BadValue` if an array has moved, or changed its shape, strides or type, since it was
/// `given`. With `allows_reshape`, contiguous elements may have come to be counted along other
/// axes.
void require_unchanged(const AnyArrayView& now, const AnyArrayView& given, bool allows_reshape);

/// Whether kernels can access the array: false for host memory that is not pinned.
bool is_device_accessible(const Array& array);
/// Throws `BadValue` unless `is_device_accessible(array)`.
void require_on_device(const Array& array);

}  // namespace kiln::bindings
