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
  nb::object owner{};
};

/// Nothing if `object` is no array. A library that orders streams itself is
/// told of `stream`, if one is given. Throws `BadValue`.
std::optional<Array> read_array(nb::handle object, const StreamRef* stream);

/// The same, for an object that must be an array.
Array require_array(nb::handle object, const StreamRef* stream);

/// Nothing unless `object` is a sound array on one device. It is quick for a number.
std::optional<int> device_of_array(nb::handle object);

/// Throws `BadValue` for a host array.
void require_on_device(const Array& array);

}  // namespace kiln::bindings
