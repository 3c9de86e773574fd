#include "runtime/number_types.hpp"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "code/spelling.hpp"
#include "kiln/array_view.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

class NumberTypes {
 public:
  NumberTypes() {
    add_vectors();
    add_halves();
    add_small_floats();
  }

  const NumberType* find(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? &found->second : nullptr;
  }

 private:
  using enum TypeKind;

  void add(std::initializer_list<std::string> names, NumberFormat format, std::size_t lanes = 1) {
    const std::size_t alignment = lanes == 3 ? format.size : lanes * format.size;
    for (const std::string& name : names) {
      by_name_.emplace(name, NumberType{format, lanes, std::min<std::size_t>(alignment, 16)});
    }
  }

  void add_vector(const std::string& stem, NumberFormat format) {
    for (std::size_t lanes = 1; lanes <= 4; ++lanes) {
      add({stem + std::to_string(lanes)}, format, lanes);
    }
    if (format.size == 8) {
      add({stem + "4_16a"}, format, 4);
      by_name_.emplace(stem + "4_32a", NumberType{format, 4, 32});
    }
  }

  void add_vectors() {
    for (const auto& [stem, size] : std::initializer_list<std::pair<std::string, std::size_t>>{
             {"char", 1}, {"short", 2}, {"int", 4}, {"long", 8}, {"longlong", 8}}) {
      add_vector(stem, {signed_integer, size});
      add_vector("u" + stem, {unsigned_integer, size});
    }
    add_vector("float", {floating, 4});
    add_vector("double", {floating, 8});
    add({"dim3"}, {unsigned_integer, 4}, 3);
  }

  void add_halves() {
    add({"__half_raw", "cutlass::half_t", "c10::Half", "torch::headeronly::Half", "Eigen::half"},
        {floating, 2});
    add({"__nv_bfloat16_raw", "cutlass::bfloat16_t", "c10::BFloat16", "torch::headeronly::BFloat16",
         "Eigen::bfloat16"},
        {bfloat, 2});
    add({"__half2", "__half2_raw"}, {floating, 2}, 2);
    add({"__nv_bfloat162", "__nv_bfloat162_raw"}, {bfloat, 2}, 2);
  }

  /// `name` is NumPy's. The others are made of `bits` and `layout`, as in "__nv_fp8_e4m3".
  void add_small_float(std::string_view name, const std::string& bits, const std::string& layout) {
    const NumberFormat format{structure, 1, name};
    add({std::string{name}, "__nv_fp" + bits + "_" + layout}, format);
    if (bits == "8") {  // CUTLASS packs FP6 behind its pointers, and PyTorch has none.
      add({"cutlass::float_" + std::string{layout == "e8m0" ? "u" : ""} + layout + "_t",
           "c10::F" + std::string{name.substr(1)},
           "torch::headeronly::F" + std::string{name.substr(1)}},
          format);
    }
    add({"__nv_fp" + bits + "x2_" + layout}, format, 2);
    add({"__nv_fp" + bits + "x4_" + layout}, format, 4);
  }

  void add_small_floats() {
    add_small_float("float8_e4m3fn", "8", "e4m3");
    add_small_float("float8_e5m2", "8", "e5m2");
    add_small_float("float8_e8m0fnu", "8", "e8m0");
    add_small_float("float6_e2m3fn", "6", "e2m3");
    add_small_float("float6_e3m2fn", "6", "e3m2");
    add({"float8_e4m3fnuz", "c10::Float8_e4m3fnuz"}, {structure, 1, "float8_e4m3fnuz"});
    add({"float8_e5m2fnuz", "c10::Float8_e5m2fnuz"}, {structure, 1, "float8_e5m2fnuz"});
    // FP4 comes one to a byte, or in pairs. CUTLASS's pointers to it are to pairs.
    add({"float4_e2m1fn", "__nv_fp4_e2m1"}, {structure, 1, "float4_e2m1fn"});
    const NumberFormat pair{structure, 1, "float4_e2m1fn_x2"};
    add({"float4_e2m1fn_x2", "__nv_fp4x2_e2m1", "cutlass::float_e2m1_t", "c10::Float4_e2m1fn_x2",
         "torch::headeronly::Float4_e2m1fn_x2"},
        pair);
    add({"__nv_fp4x4_e2m1"}, pair, 2);
  }

  std::unordered_map<std::string, NumberType> by_name_;
};

}  // namespace

std::optional<NumberType> number_type(const Type& type) {
  if (type.kind >= TypeKind::boolean && type.kind < TypeKind::structure) {
    return NumberType{{type.kind, type.size}};
  }
  std::optional<NumberType> number;
  if (const NumberType* const known = immortal<NumberTypes>().find(type.name)) {
    number = *known;
  } else if (const std::size_t size = complex_size(type); size != 0) {
    number = {{TypeKind::floating, size / 2}, 2, size / 2, true};
  }
  // A program may have a class of its own with such a name.
  return number && (type.size == 0 || type.size == number->lanes * number->format.size)
             ? number
             : std::nullopt;
}

bool is_same_element(const Type& left, const Type& right) {
  if (left == right) {
    return true;
  }
  const auto first = number_type(left);
  const auto second = number_type(right);
  return first && second && first->format == second->format && first->lanes == second->lanes;
}

}  // namespace kiln::detail
