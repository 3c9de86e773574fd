#include "python/launch.hpp"

#include "python/scalars.hpp"
#include "python/work.hpp"

namespace kiln::bindings {
namespace {

detail::Argument read_argument(nb::handle value, const Parameter& parameter, Scalars& scalars,
                               Work& work) {
  // To a number or to bytes on the host, a StridedView is as a pointer, and no struct.
  const bool takes_array =
      parameter.type.kind == TypeKind::pointer || !parameter.pointee.name.empty();
  const Type& wanted =
      takes_array && parameter.type.kind != TypeKind::pointer ? type_of<void*>() : parameter.type;
  if (const auto scalar = scalars.read(value, wanted)) {
    return *scalar;
  }
  const Array* const array = work.use(value, !parameter.read_only);
  if (array == nullptr ||
      (!takes_array && array->device == Array::host && array->view.rank() == 0)) {
    return scalars.read_other(value, wanted);
  }
  require_on_device(*array);
  return detail::make_argument(array->view);
}

}  // namespace

void launch_with(const StreamObject& stream, const LaunchConfig& config, const Kernel& kernel,
                 const nb::args& values) {
  const std::span given{PySequence_Fast_ITEMS(values.ptr()), values.size()};
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  Work work{stream, given};
  Scalars scalars;
  std::vector<detail::Argument> arguments(given.size());
  std::vector<void*> addresses(given.size());
  // With a wrong count the launch itself says so.
  for (std::size_t index = 0; given.size() == parameters.size() && index < given.size(); ++index) {
    const Parameter& parameter = parameters[index];
    arguments[index] = naming(
        [&] {
          return fmt::format("{}: argument {}{}", to_string(kernel.info()), index + 1,
                             parameter.name.empty() ? "" : " (" + parameter.name + ")");
        },
        [&] { return read_argument(given[index], parameter, scalars, work); });
  }
  work.submit(
      [&](StreamRef on) { detail::launch(on, config, kernel, arguments, addresses.data()); });
}

}  // namespace kiln::bindings
