#include "python/exports.hpp"

#include <bit>

#include "python/elements.hpp"
#include "python/libraries.hpp"

namespace kiln::bindings {
namespace {

template <class Managed>
nb::object make_capsule(const SharedBuffer& buffer, dlpack::DataType type) {
  struct Export {
    Managed managed{};
    SharedBuffer buffer;
  };
  const AnyArrayView& view = buffer->view();
  auto* const made = new Export{.buffer = buffer};
  made->managed.tensor = {const_cast<void*>(view.address()),
                          dlpack::cuda,
                          buffer->device(),
                          static_cast<std::int32_t>(view.rank()),
                          type,
                          view.shape().begin(),
                          view.strides().begin(),
                          0};
  made->managed.context = made;
  made->managed.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->context); };
  if constexpr (std::is_same_v<Managed, dlpack::Managed>) {
    made->managed.version = {1, 0};
  }
  return nb::steal(PyCapsule_New(&made->managed, Managed::capsule_name, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::capsule_name) != 0) {  // A consumer renames it.
      auto* const managed =
          static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::capsule_name));
      managed->deleter(managed);
    }
  }));
}

}  // namespace

nb::object export_to_dlpack(const SharedBuffer& buffer, std::optional<std::intptr_t> stream,
                            bool is_versioned) {
  const auto type = to_dlpack(buffer->view().element());
  if (!type) {
    throw nb::buffer_error("DLPack cannot describe records; use __cuda_array_interface__");
  }
  const Stream own = buffer->order().prepare_export();
  if (stream != -1) {
    const StreamRef consumer =
        stream_on(std::bit_cast<void*>(stream.value_or(1)), buffer->device());
    if (!consumer.is_capturing() && !own.is_capturing()) {
      detail::follow(consumer, own);
    }
  }
  return is_versioned ? make_capsule<dlpack::Managed>(buffer, *type)
                      : make_capsule<dlpack::LegacyManaged>(buffer, *type);
}

nb::dict export_to_cuda_interface(nb::handle self, const SharedBuffer& buffer) {
  if (buffer->view().element().kind == TypeKind::bfloat) {
    throw nb::attribute_error("__cuda_array_interface__ cannot describe bfloat16; use __dlpack__");
  }
  const Stream stream = buffer->order().prepare_export();
  // The consumer may use the stream at any later time, so that must last too.
  nb::dict held = nb::cast<nb::dict>(self.attr("__dict__"));
  held["_exported"] = Closable{buffer};
  held[fmt::format("_exported_on_{}", as_integer(stream.handle())).c_str()] = Closable{stream};

  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_python(buffer->view().shape());
  interface["strides"] = nb::none();
  interface["typestr"] = buffer->dtype().attr("str");
  interface["descr"] = buffer->dtype().attr("descr");
  interface["data"] = nb::make_tuple(as_integer(buffer->view().address()), false);
  interface["stream"] = as_integer(stream.handle());
  return interface;
}

}  // namespace kiln::bindings
