#include "python/stencil_arguments.hpp"

namespace kiln::bindings {

std::array<nb::dict, 2> by_name(const nb::args& mapping, const nb::kwargs& named) {
  if (mapping.size() > 1 || (mapping.size() == 1 && !nb::hasattr(mapping[0], "keys"))) {
    fail("a stencil takes its arguments by name: as keywords, or in one mapping");
  }
  nb::dict copy;  // Reading an array may run code that changes the caller's.
  if (mapping.size() == 1) {
    copy.update(mapping[0]);
  }
  return {copy, named};
}

StencilArguments::StencilArguments(const ConfiguredStencil& configured,
                                   const std::array<nb::dict, 2>& given, StreamWork* work)
    : kept{configured.spare_arrays}, configured_{configured}, work_{work} {
  std::ranges::for_each(given, [&](const nb::dict& all) { read_all(all); });
}

void StencilArguments::read_all(const nb::dict& all) {
  kept.reserve(all.size());
  fields.reserve(fields.size() + all.size());
  values.reserve(values.size() + all.size());
  for (const auto [key, value] : all) {
    auto name = convert<std::string>(key, "an argument's name");
    with_subject([&] { return name; }, [&, &object = value] { read(name, object); });
  }
}

void StencilArguments::read(const std::string& name, nb::handle value) {
  const bool is_number = PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
  const StreamRef* const stream = work_ != nullptr ? &work_->stream().ref : nullptr;
  std::optional<Array> array = is_number ? std::nullopt : read_array(value, stream);
  if (array && (array->device != Array::host || array->view.rank() > 0)) {
    require_on_device(*array);
    objects_.append(value);
    const std::shared_ptr<void> object{holder_, value.ptr()};
    const bool is_written = std::ranges::count(configured_.names->written, name) > 0;
    kept.add(object, *array, is_written, name);
    fields.emplace_back(name, BoundArray{object, array->view});
    values.emplace_back(name, array->view);
    if (work_ != nullptr) {
      work_->add(std::move(*array), value, is_written);
    }
    return;
  }
  double number = 0;
  if (!nb::try_cast(value, number)) {
    fail<BadValue>("is {}, but must be a real number, or an array on the GPU", show(value));
  }
  values.emplace_back(name, number);
}

}  // namespace kiln::bindings
