#include "python/wrappers.hpp"

#include <bit>

namespace kiln::bindings {
namespace {

std::uint64_t to_word(nb::handle number) { return nb::cast<std::uint64_t>(nb::int_{number}); }

/// cuda.core shows a descriptor's bytes only to its own launcher, which lists each argument's
/// address.
detail::Argument read_core_descriptor(nb::handle object, Scalars& scalars) {
  const nb::object package = object.type().attr("__module__").attr("rpartition")(".")[0];
  nb::list arguments;
  arguments.append(object);
  const nb::object holder =
      nb::module_::import_((nb::cast<std::string>(package) + "._kernel_arg_handler").c_str())
          .attr("ParamHolder")(arguments);
  return descriptor_argument(*std::bit_cast<void**>(to_word(holder.attr("ptr"))), scalars);
}

}  // namespace

nb::handle unwrap_array(nb::handle object) {
  if (nb::isinstance<ReinterpretedArray>(object)) {
    return nb::cast<const ReinterpretedArray&>(object).array;
  }
  return nb::isinstance<MappedArray>(object)
             ? nb::handle{nb::cast<const MappedArray&>(object).array}
             : object;
}

detail::Argument descriptor_argument(const void* descriptor, Scalars& scalars) {
  return scalars.hold({TypeKind::structure, sizeof(TensorMap), "CUtensorMap"}, descriptor);
}

std::optional<detail::Argument> read_foreign_handle(nb::handle object, const Type& wanted,
                                                    Scalars& scalars) {
  const std::string type = type_name_of(object);
  const std::string_view name = std::string_view{type}.substr(type.rfind('.') + 1);
  if (!type.starts_with("cuda.") && !type.starts_with("cupy.")) {
    return std::nullopt;
  }
  if (name == "TensorMapDescriptor") {
    return read_core_descriptor(object, scalars);
  }
  if (name == "CUtensorMap") {
    return descriptor_argument(std::bit_cast<void*>(to_word(object.attr("getPtr")())), scalars);
  }
  if (name == "CUdeviceptr") {
    return detail::make_argument(static_cast<unsigned long long>(to_word(object)));
  }
  const bool has_number = name == "TextureObject" || name == "SurfaceObject";
  if (!has_number && name != "CUtexObject" && name != "CUsurfObject" &&
      name != "cudaTextureObject_t" && name != "cudaSurfaceObject_t") {
    return std::nullopt;
  }
  if (wanted.size != sizeof(std::uint64_t) || wanted.kind == TypeKind::floating ||
      wanted.kind == TypeKind::pointer) {
    fail<BadValue>("is a {}, which cannot become {}", name, to_string(wanted));
  }
  return detail::make_argument(
      to_word(has_number ? nb::object{object.attr(type.starts_with("cupy.") ? "ptr" : "handle")}
                         : nb::borrow(object)));
}

}  // namespace kiln::bindings
