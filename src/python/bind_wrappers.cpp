// reinterpret and TensorMap.

#include <bit>

#include "python/arrays.hpp"
#include "python/bind.hpp"
#include "python/wrappers.hpp"

namespace kiln::bindings {
namespace {

ReinterpretedArray reinterpret_array(const AnyObject& given) {
  const nb::handle array =
      nb::isinstance<ReinterpretedArray>(given) ? unwrap_array(given) : nb::handle{given};
  with_subject([] { return "the array to reinterpret"; }, [&] { require_array(array, nullptr); });
  return {nb::borrow(array)};
}

void map_array(MappedArray* self, const AnyObject& object, const ShapeObject& tile, int swizzle,
               int l2_promotion, bool fill_with_nan) {
  const Array array = with_subject([] { return "the array of a TensorMap"; },
                                   [&] {
                                     Array given = require_array(object, nullptr);
                                     require_on_device(given);
                                     return given;
                                   });
  const TensorMap map{
      array.view, to_extents(tile, "the tile"), {swizzle, l2_promotion, fill_with_nan}};
  new (self) MappedArray{object, array.view, std::bit_cast<decltype(MappedArray::descriptor)>(map)};
}

}  // namespace

void bind_wrappers(nb::module_& module) {
  nb::class_<ReinterpretedArray>{module, "Reinterpreted",
                                 "The result of `reinterpret`, to pass to `launch`."}
      .def_prop_ro(
          "array", [](const ReinterpretedArray& self) -> AnyObject { return self.array; },
          "The array that it passes.");
  module.def(
      "reinterpret", &reinterpret_array, "array"_a,
      "Passes any dense array to any pointer parameter.\n\n"
      "The element type and the order of axes are not checked. The other checks, and the order of "
      "streams, stay.");
  nb::class_<MappedArray>{
      module, "TensorMap",
      "A descriptor for the tensor memory accelerator, for a parameter declared "
      "`const __grid_constant__ CUtensorMap`. It keeps its array alive."}
      .def("__init__", &map_array, "array"_a, "tile"_a, nb::kw_only{}, "swizzle"_a = 0,
           "l2_promotion"_a = 0, "fill_with_nan"_a = false,
           "`tile` follows the array's axes, of which the last must have a stride of 1. `swizzle` "
           "and `l2_promotion` are in bytes.")
      .def_prop_ro(
          "array", [](const MappedArray& self) -> AnyObject { return self.array; },
          "The array that it describes.");
}

}  // namespace kiln::bindings
