#include "python/elements.hpp"

#include <charconv>

#include "support/immortal.hpp"

namespace kiln::bindings {
namespace {

using KnownDtypes = std::vector<std::pair<PyObject*, Type>>;

/// NumPy has one object for each built-in type, and reading it takes a microsecond.
KnownDtypes& known_dtypes() { return detail::immortal<KnownDtypes>(); }

nb::object numpy_dtype(nb::handle object) {
  return nb::module_::import_("numpy").attr("dtype")(object);
}

nb::object bfloat16_dtype() {
  if (const nb::handle module = imported(nb::str{"ml_dtypes"})) {
    return numpy_dtype(module.attr("bfloat16"));
  }
  nb::list fields;
  fields.append(nb::make_tuple("bfloat16", "<u2"));
  return numpy_dtype(fields);
}

Type read_dtype(nb::handle dtype) {
  if (dtype.attr("name").equal(nb::str{"bfloat16"}) ||
      dtype.attr("names").equal(nb::make_tuple("bfloat16"))) {
    return {TypeKind::bfloat, 2};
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
  if (nb::isinstance<nb::str>(name) && name.equal(nb::str{"bfloat16"})) {
    return bfloat16_dtype();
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
    case TypeKind::bfloat: return with_code(4);
    case TypeKind::boolean: return with_code(6);
    default: break;
  }
  return element.name.starts_with("complex") ? std::optional{with_code(5)} : std::nullopt;
}

}  // namespace kiln::bindings
