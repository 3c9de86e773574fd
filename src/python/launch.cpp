#include "python/launch.hpp"

#include "python/stream_work.hpp"
#include "python/wrappers.hpp"

namespace kiln::bindings {
namespace {

detail::Argument array_argument(const Array& array, const Parameter& parameter,
                                bool is_reinterpreted) {
  require_on_device(array);
  detail::Argument argument = detail::make_argument(array.view);
  if (array.is_untyped() && parameter.type.kind == TypeKind::pointer) {
    argument.type = &type_of<void>();
  }
  argument.is_reinterpreted = is_reinterpreted;
  return argument;
}

// The kernel may load or store through a tensor map, so a writable array counts as written.
detail::Argument map_argument(const MappedArray& map, Scalars& scalars, StreamWork& work) {
  require_unchanged(work.require(map.array, !map.view.is_read_only()).view, map.view, true);
  return descriptor_argument(map.descriptor.data(), scalars);
}

bool takes_array(const Parameter& parameter) {
  return parameter.type.kind == TypeKind::pointer || !parameter.pointee.name.empty();
}

/// The type to read a scalar as. A StridedView counts as a pointer, so that host bytes are not
/// taken for its struct.
const Type& scalar_type_for(const Parameter& parameter) {
  return takes_array(parameter) && parameter.type.kind != TypeKind::pointer ? type_of<void*>()
                                                                            : parameter.type;
}

std::string argument_name(const Kernel& kernel, std::size_t index) {
  const std::string& name = kernel.signature().parameters[index].name;
  return fmt::format("{}: argument {}{}", to_string(kernel.info()), index + 1,
                     name.empty() ? "" : " (" + name + ")");
}

detail::Argument read_argument(nb::handle value, const Parameter& parameter, Scalars& scalars,
                               StreamWork& work) {
  const Type& wanted = scalar_type_for(parameter);
  if (const auto scalar = scalars.read(value, wanted)) {
    return *scalar;
  }
  if (nb::isinstance<ReinterpretedArray>(value)) {
    return array_argument(work.require(unwrap_array(value), !parameter.read_only), parameter, true);
  }
  if (nb::isinstance<MappedArray>(value)) {
    return map_argument(nb::cast<const MappedArray&>(value), scalars, work);
  }
  const Array* const array = work.use(value, !parameter.read_only);
  if (array != nullptr &&
      (takes_array(parameter) || array->device != Array::host || array->view.rank() > 0)) {
    return array_argument(*array, parameter, false);
  }
  if (const auto handle = read_foreign_handle(value, wanted, scalars)) {
    work.keep(value);
    return *handle;
  }
  return scalars.read_other(value, wanted);
}

}  // namespace

detail::Argument read_constant(nb::handle value, const Kernel& kernel, std::size_t index,
                               Scalars& scalars) {
  const Type& wanted = scalar_type_for(kernel.signature().parameters[index]);
  return with_subject([&] { return argument_name(kernel, index); },
                      [&] {
                        const std::optional<detail::Argument> scalar = scalars.read(value, wanted);
                        return scalar ? *scalar : scalars.read_other(value, wanted);
                      });
}

void launch_with(const StreamObject& stream, const LaunchConfig& config, const Kernel& kernel,
                 const nb::args& values) {
  const std::span given{PySequence_Fast_ITEMS(values.ptr()), values.size()};
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  StreamWork work{stream, given};
  Scalars scalars;
  std::vector<detail::Argument> arguments(given.size());
  std::vector<void*> addresses(given.size());
  // If the count is wrong, nothing is read, and the launch reports it.
  for (std::size_t index = 0; given.size() == parameters.size() && index < given.size(); ++index) {
    const Parameter& parameter = parameters[index];
    arguments[index] =
        with_subject([&] { return argument_name(kernel, index); },
                     [&] { return read_argument(given[index], parameter, scalars, work); });
  }
  work.submit(
      [&](StreamRef on) { detail::launch(on, config, kernel, arguments, addresses.data()); });
}

}  // namespace kiln::bindings
