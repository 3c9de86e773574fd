#pragma once

#include "python/buffer.hpp"

namespace kiln::bindings {

/// Anyone's array, as it stands during one call.
struct Array {
  static constexpr int host = -1;
  static constexpr int any_device = -2;  ///< Pinned or managed memory, or no elements.

  AnyArrayView view;
  int device = any_device;
  /// The stream whose work so far must come first. Nothing if that has been seen to.
  std::optional<StreamRef> producer{};
  SharedBuffer buffer{};  ///< Set for a kiln.Buffer, which knows its own streams.
  nb::object owner{};     ///< What keeps the memory, if the array itself may not.
  /// Whether its library gives dropped memory only to later work on `producer`.
  bool is_reused_in_order = false;

  /// Whether it is bytes that any pointer takes.
  bool is_untyped() const {
    return view.element().kind == TypeKind::none || (buffer && buffer->is_untyped());
  }
};

/// Nothing if `object` is no array. A library that orders streams itself is
/// told of `stream`, if one is given. Throws `BadValue`.
std::optional<Array> read_array(nb::handle object, const StreamRef* stream);

/// The same, for an object that must be an array.
Array require_array(nb::handle object, const StreamRef* stream);

/// Nothing unless `object` is a sound array on one device. It is quick for a number.
std::optional<int> device_of_array(nb::handle object);

/// Throws `BadValue` if an array has moved, or changed its shape, strides or type, since it was
/// `given`. With `allows_reshape`, contiguous elements may have come to be counted along other
/// axes.
void require_unchanged(const AnyArrayView& now, const AnyArrayView& given, bool allows_reshape);

/// False for a host array that is not pinned.
bool is_for_kernels(const Array& array);
/// Throws `BadValue` unless it is.
void require_on_device(const Array& array);

}  // namespace kiln::bindings
