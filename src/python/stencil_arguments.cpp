#include "python/stencil_arguments.hpp"

namespace kiln::bindings {

StencilArguments::StencilArguments(const Configured& of, const nb::args& mapping,
                                   const nb::kwargs& named)
    : kept{of.spare_arrays}, of_{of} {
  if (mapping.size() > 1 || (mapping.size() == 1 && !nb::hasattr(mapping[0], "keys"))) {
    fail("a stencil takes its arguments by name: as keywords, or in one mapping");
  }
  if (mapping.size() == 1) {
    // A copy, as reading an array may run code that changes the caller's.
    nb::dict copy;
    copy.update(mapping[0]);
    read_all(copy);
  }
  read_all(named);
}

void StencilArguments::read_all(const nb::dict& all) {
  kept.reserve(all.size());
  fields.reserve(fields.size() + all.size());
  values.reserve(values.size() + all.size());
  for (const auto [key, value] : all) {
    auto name = convert<std::string>(key, "an argument's name");
    naming([&] { return name; }, [&, &object = value] { read(name, object); });
  }
}

void StencilArguments::read(const std::string& name, nb::handle value) {
  const bool is_number = PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
  const std::optional<Array> array = is_number ? std::nullopt : read_array(value, nullptr);
  if (array && (array->device != Array::host || array->view.rank() > 0)) {
    require_on_device(*array);
    objects_.append(value);
    const std::shared_ptr<void> object{holder_, value.ptr()};
    kept.add(object, *array, std::ranges::count(of_.names->written, name) > 0, name);
    fields.emplace_back(name, Bound::Field{object, array->view});
    values.emplace_back(name, array->view);
    return;
  }
  double number = 0;
  if (!nb::try_cast(value, number)) {
    fail<BadValue>("is {}, but must be a real number, or an array on the GPU", show(value));
  }
  values.emplace_back(name, number);
}

}  // namespace kiln::bindings
