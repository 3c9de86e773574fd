#include "python/buffer.hpp"

#include "python/elements.hpp"

namespace kiln::bindings {

BufferState::BufferState(const Stream& stream, const Type& element, const Extents& shape,
                         std::shared_ptr<void> dtype, bool is_untyped)
    : device_{stream.device().id()},
      dtype_{std::move(dtype)},
      is_untyped_{is_untyped},
      order_{
          stream,
          {stream, detail::byte_count(AnyArrayView{nullptr, element, shape}.size(), element.size)}},
      view_{order_.memory().data(), element, shape} {}

BufferState::BufferState(const Stream& stream, AnyArrayView view, const Module& module,
                         std::shared_ptr<void> dtype)
    : device_{stream.device().id()},
      dtype_{std::move(dtype)},
      module_{module},
      order_{stream, {}},
      view_{std::move(view)} {}

Closable<SharedBuffer> allocate_buffer(const Stream& stream, const Extents& shape,
                                       nb::handle dtype) {
  const bool is_untyped = dtype.is_none();
  const nb::object known = to_dtype(is_untyped ? nb::handle{nb::str{"uint8"}} : dtype);
  return Closable{without_gil([&, element = element_of(known), held = share_object(known)] {
    return std::make_shared<BufferState>(stream, element, shape, held, is_untyped);
  })};
}

}  // namespace kiln::bindings
