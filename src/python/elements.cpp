#include "python/elements.hpp"

#include <charconv>
#include <deque>

namespace kiln::bindings {
namespace {

using KnownDtypes = std::deque<std::pair<PyObject*, Type>>;

/// A cache by object identity. NumPy has one object for each built-in type, and reading it takes a
/// microsecond.
KnownDtypes& known_dtypes() {
  static auto& known = *new KnownDtypes;
  return known;
}

nb::object numpy_dtype(nb::handle object) {
  return nb::module_::import_("numpy").attr("dtype")(object);
}

/// The floating types that NumPy lacks, by the names that ml_dtypes and PyTorch give them.
struct ExtraDtype {
  std::string_view name;
  std::optional<dlpack::DataType> dlpack;  ///< Nothing if that would need the padded flag.

  Type element() const {
    return name == "bfloat16" ? Type{TypeKind::bfloat, 2}
                              : Type{TypeKind::structure, 1, std::string{name}};
  }
};

constexpr auto extra_dtypes = std::to_array<ExtraDtype>({
    {"bfloat16", {{4, 16, 1}}},
    {"float8_e4m3fn", {{10, 8, 1}}},
    {"float8_e4m3fnuz", {{11, 8, 1}}},
    {"float8_e5m2", {{12, 8, 1}}},
    {"float8_e5m2fnuz", {{13, 8, 1}}},
    {"float8_e8m0fnu", {{14, 8, 1}}},
    {"float6_e2m3fn", {}},
    {"float6_e3m2fn", {}},
    {"float4_e2m1fn", {}},
    {"float4_e2m1fn_x2", {{17, 4, 2}}},
});

const ExtraDtype* find_extra(nb::handle name) {
  std::string text;
  nb::try_cast(name, text);
  const auto* const found = std::ranges::find(extra_dtypes, text, &ExtraDtype::name);
  return found != extra_dtypes.end() ? found : nullptr;
}

const ExtraDtype* find_extra(const Type& element) {
  const auto* const found = std::ranges::find_if(extra_dtypes, [&](const ExtraDtype& extra) {
    return detail::is_same_element(extra.element(), element);
  });
  return found != extra_dtypes.end() ? found : nullptr;
}

nb::object extra_dtype(const ExtraDtype& extra) {
  const std::string name{extra.name};
  if (const nb::handle module = imported(nb::str{"ml_dtypes"});
      module && nb::hasattr(module, name.c_str())) {
    return numpy_dtype(module.attr(name.c_str()));
  }
  nb::list fields;
  fields.append(nb::make_tuple(name, fmt::format("<u{}", extra.element().size)));
  return numpy_dtype(fields);
}

Type read_dtype(nb::handle dtype) {
  const nb::object fields = dtype.attr("names");
  const bool has_one_field = !fields.is_none() && nb::len(fields) == 1;
  if (const ExtraDtype* const extra =
          find_extra(has_one_field ? nb::object{fields[0]} : nb::object{dtype.attr("name")});
      extra != nullptr && extra->element().size == nb::cast<std::size_t>(dtype.attr("itemsize"))) {
    return extra->element();
  }
  if (nb::cast<bool>(dtype.attr("hasobject"))) {
    fail<BadValue>("holds Python objects, which a GPU cannot use");
  }
  return element_of_typestr(nb::cast<std::string>(dtype.attr("str")));
}

}  // namespace

Type element_of_typestr(std::string_view typestr) {
  std::size_t size = 0;
  if (typestr.size() > 2) {
    std::from_chars(&typestr[2], typestr.data() + typestr.size(), size);
  }
  switch (size > 0 && (typestr[0] != '>' || size == 1) ? typestr[1] : '\0') {
    case 'b': return {TypeKind::boolean, size};
    case 'i': return {TypeKind::signed_integer, size};
    case 'u': return {TypeKind::unsigned_integer, size};
    case 'f': return {TypeKind::floating, size};
    case 'c': return {TypeKind::structure, size, fmt::format("complex{}", 8 * size)};
    case 'V': return {TypeKind::structure, size};
    default:
      fail<BadValue>("has the type {}, but must hold little-endian numbers or records", typestr);
  }
}

const Type* known_element(nb::handle dtype) {
  const auto found =
      std::ranges::find(known_dtypes(), dtype.ptr(), &KnownDtypes::value_type::first);
  return found != known_dtypes().end() ? &found->second : nullptr;
}

const Type& element_of_dlpack(dlpack::DataType type) {
  static auto& known = *new std::deque<std::pair<dlpack::DataType, Type>>;
  for (const auto& [given, element] : known) {
    if (given == type) {
      return element;
    }
  }
  return known
      .emplace_back(type, detail::dlpack_type(dlpack::cuda, type.code, type.bits, type.lanes))
      .second;
}

Type element_of_dtype(nb::handle dtype) {
  if (const Type* const element = known_element(dtype)) {
    return *element;
  }
  KnownDtypes& known = known_dtypes();
  Type type = read_dtype(dtype);
  if (known.size() < 64 && dtype.attr("names").is_none()) {
    known.emplace_back(dtype.inc_ref().ptr(), type);
  }
  return type;
}

nb::object to_dtype(nb::handle object) {
  nb::object name = nb::borrow(object);
  if (type_name_of(object) == "torch.dtype") {
    name = nb::str{object}.attr("removeprefix")("torch.");
  }
  if (const ExtraDtype* const extra = find_extra(name)) {
    return extra_dtype(*extra);
  }
  try {
    return numpy_dtype(name);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
    fail("the dtype cannot be {}", show(object));
  }
}

nb::object dtype_of(const Type& element) {
  if (element.kind == TypeKind::none) {
    return to_dtype(nb::str{"uint8"});
  }
  if (const ExtraDtype* const extra = find_extra(element)) {
    return extra_dtype(*extra);
  }
  const bool is_record = element.kind == TypeKind::structure && !to_dlpack(element);
  return to_dtype(nb::cast(is_record ? fmt::format("V{}", element.size) : to_string(element)));
}

std::optional<dlpack::DataType> to_dlpack(const Type& element) {
  const auto with_code = [&](std::uint8_t code) {
    return dlpack::DataType{code, static_cast<std::uint8_t>(8 * element.size), 1};
  };
  switch (element.kind) {
    case TypeKind::signed_integer: return with_code(0);
    case TypeKind::unsigned_integer: return with_code(1);
    case TypeKind::floating: return with_code(2);
    case TypeKind::boolean: return with_code(6);
    default: break;
  }
  if (const ExtraDtype* const extra = find_extra(element)) {
    return extra->dlpack;
  }
  return element.name.starts_with("complex") ? std::optional{with_code(5)} : std::nullopt;
}

}  // namespace kiln::bindings
