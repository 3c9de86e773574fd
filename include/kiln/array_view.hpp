#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/device_span.hpp"
#include "kiln/type.hpp"

namespace kiln {

/// One number for each of up to eight axes, from integers of any type.
class KILN_API Extents {
 public:
  static constexpr std::size_t max_rank = 8;

  Extents() = default;
  template <std::integral... Values>
    requires(sizeof...(Values) <= max_rank)
  Extents(Values... values)
      : values_{static_cast<std::int64_t>(values)...}, size_{sizeof...(Values)} {}
  Extents(std::span<const std::int64_t> values);
  Extents(const std::vector<std::int64_t>& values) : Extents{std::span{values}} {}

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  std::int64_t operator[](std::size_t axis) const noexcept { return values_[axis]; }
  std::int64_t& operator[](std::size_t axis) noexcept { return values_[axis]; }
  std::int64_t* begin() noexcept { return values_.data(); }
  std::int64_t* end() noexcept { return values_.data() + size_; }
  const std::int64_t* begin() const noexcept { return values_.data(); }
  const std::int64_t* end() const noexcept { return values_.data() + size_; }

  bool operator==(const Extents&) const = default;

 private:
  std::array<std::int64_t, max_rank> values_{};
  std::size_t size_ = 0;
};

/// As in "(3, 4)".
KILN_API std::string to_string(const Extents& extents);

namespace detail {

template <class T>
concept Mdspan = requires(const T& view) {
  view.data_handle();
  view.stride(0);
};

template <class T>
concept DlTensor = requires(const T& tensor) {
  tensor.byte_offset;
  tensor.dtype.lanes;
};

template <class Get>
Extents extents_from(std::size_t rank, Get get) {
  std::vector<std::int64_t> values(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    values[axis] = static_cast<std::int64_t>(get(axis));
  }
  return values;
}

inline bool is_in_c_order(std::size_t rank, const std::int64_t* shape,
                          const std::int64_t* strides) noexcept {
  std::int64_t expected = 1;
  for (std::size_t axis = rank; axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != expected) {
      return false;
    }
  }
  return true;
}

/// Whether the two are equal, or are names for one kind of number.
KILN_API bool is_same_element(const Type& left, const Type& right);

/// Throws unless the tensor is in a device's reach and of a type that Kiln knows.
KILN_API Type dlpack_type(int device_type, int code, int bits, int lanes);

}  // namespace detail

/// A strided array that someone else owns, whose element type is known at run time.
class KILN_API AnyArrayView {
 public:
  /// `data` points to the element whose indices are all 0. Strides are in elements and may be
  /// negative; without them the array is in C order.
  AnyArrayView(const void* data, Type element, Extents shape, Extents strides = {},
               bool read_only = false);

  template <detail::DlTensor Tensor>
  AnyArrayView(const Tensor& tensor)
      : AnyArrayView{
            static_cast<const char*>(tensor.data) + tensor.byte_offset,
            detail::dlpack_type(tensor.device.device_type, tensor.dtype.code, tensor.dtype.bits,
                                tensor.dtype.lanes),
            std::span<const std::int64_t>{tensor.shape, static_cast<std::size_t>(tensor.ndim)},
            std::span<const std::int64_t>{
                tensor.strides, tensor.strides ? static_cast<std::size_t>(tensor.ndim) : 0}} {}

  const void* address() const noexcept { return data_; }
  const Type& element() const noexcept { return element_; }
  const Extents& shape() const noexcept { return shape_; }
  const Extents& strides() const noexcept { return strides_; }
  std::size_t rank() const noexcept { return shape_.size(); }
  bool is_read_only() const noexcept { return read_only_; }
  bool empty() const noexcept { return std::ranges::count(shape_, 0) > 0; }
  /// The count of elements.
  std::size_t size() const noexcept;
  /// Whether its elements follow each other in C order.
  bool is_contiguous() const noexcept;

 protected:
  /// Throws unless the elements are `element`, and are writable if they need to be.
  void require(const Type& element, bool to_write) const;
  /// Throws unless every element is among the first `count` from `address()`.
  void require_within(std::size_t count) const;

 private:
  const void* data_;
  Type element_;
  Extents shape_;
  Extents strides_;
  bool read_only_;
};

/// A strided array of `T` that someone else owns.
template <class T>
class ArrayView : public AnyArrayView {
 public:
  ArrayView(T* data, Extents shape, Extents strides = {})
      : AnyArrayView{data, type_of<T>(), shape, strides, std::is_const_v<T>} {}

  /// Throws if the array would not lie within `memory`, such as a `Buffer`.
  ArrayView(const DeviceSpan<T>& memory, Extents shape, Extents strides = {})
      : ArrayView{memory.data(), shape, strides} {
    require_within(memory.size());
  }

  template <detail::Mdspan View>
  ArrayView(const View& view)
      : ArrayView{
            view.data_handle(),
            detail::extents_from(view.rank(), [&](std::size_t axis) { return view.extent(axis); }),
            detail::extents_from(view.rank(),
                                 [&](std::size_t axis) { return view.stride(axis); })} {}

  /// From a `DLTensor` too. Throws if its elements are not `T`.
  ArrayView(const AnyArrayView& view)
      : AnyArrayView{view.address(), view.element(), view.shape(), view.strides(),
                     std::is_const_v<T> || view.is_read_only()} {
    require(type_of<T>(), !std::is_const_v<T>);
  }

  T* data() const noexcept { return const_cast<T*>(static_cast<const T*>(address())); }
};

template <detail::Mdspan View>
ArrayView(const View&) -> ArrayView<typename View::element_type>;

}  // namespace kiln

#endif
