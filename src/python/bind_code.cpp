// ObjectCode.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

namespace fs = std::filesystem;
using CodeTypeObject = KILN_ANNOTATED("str");

nb::bytes to_bytes(std::span<const std::byte> bytes) {
  return nb::bytes{bytes.data(), bytes.size()};
}

std::optional<CodeType> to_expected(nb::handle type) {
  return type.is_none() ? std::nullopt : std::optional{to_code_type(type)};
}

ObjectCode from_bytes(const KILN_ANNOTATED("bytes | bytearray | memoryview") & data,
                      const CodeTypeObject& type, const std::string& name) {
  const nb::bytes bytes = nb::steal<nb::bytes>(
      PyObject_CheckBuffer(data.ptr()) != 0 ? PyBytes_FromObject(data.ptr()) : nullptr);
  if (!bytes.is_valid()) {
    PyErr_Clear();
    fail("code must be given as bytes, but is {}; see from_ptx and from_file", show(data));
  }
  return without_gil(
      [&, span = std::as_bytes(std::span{bytes.c_str(), bytes.size()}),
       expected = to_expected(type)] { return ObjectCode::from_bytes(span, expected, name); });
}

/// The code's module, cached in the object's `__dict__`. If two threads both load one, the first
/// wins.
nb::object module_of(nb::handle_t<ObjectCode> self) {
  const auto attributes = nb::cast<nb::dict>(self.attr("__dict__"));
  return attributes.contains("_module")
             ? nb::object{attributes["_module"]}
             : attributes.attr("setdefault")("_module", nb::type<Closable<Module>>()(self));
}

}  // namespace

void bind_code(nb::module_& module) {
  nb::class_<ObjectCode> type{module, "ObjectCode",
                              "Device code, with its kernels' names and signatures. It is "
                              "immutable and picklable, and needs no GPU.",
                              nb::dynamic_attr{}};
  const auto release_gil = nb::call_guard<WithoutGil>{};
  type.def_static("from_bytes", &from_bytes, "data"_a, "code_type"_a = nb::none(), "name"_a = "",
                  "Reads code of any type, or the result of `serialize`. The type is detected from "
                  "the content; `code_type` only checks it.")
      .def_static(
          "from_ptx",
          [](const std::string& text, const std::string& name) {
            return ObjectCode::from_ptx(text, name);
          },
          "text"_a, "name"_a = "", release_gil, "Makes code from PTX text.")
      .def_static(
          "from_file",
          [](const fs::path& path, const CodeTypeObject& code_type) {
            return without_gil([&, expected = to_expected(code_type)] {
              return ObjectCode::from_file(path, expected);
            });
          },
          "path"_a, "code_type"_a = nb::none(),
          "Reads code of any type from a file, or a file that `save` wrote.")
      .def(
          "serialize", [](const ObjectCode& self) { return to_bytes(self.serialize()); },
          "The code with its names, signatures and log, in a form that later releases read.")
      .def("save", &ObjectCode::save, "path"_a, release_gil,
           "Writes `serialize()` to a file, atomically.")
      .def("save_bare", &ObjectCode::save_bare, "path"_a, release_gil,
           "Writes the bare code, for other tools.")
      .def(
          "get_kernel",
          [](nb::handle_t<ObjectCode> self, const std::string& name) -> KILN_ANNOTATED("Kernel") {
            return module_of(self).attr("get_kernel")(name);
          },
          "name"_a, "Returns a kernel of `module`, which it loads on first use.")
      .def_prop_ro(
          "module",
          [](nb::handle_t<ObjectCode> self) -> KILN_ANNOTATED("Module") { return module_of(self); },
          "This object's one Module, which is loaded on first request.")
      .def(
          "kernel_info",
          [](const ObjectCode& self, const std::string& name) {
            return to_python(self.kernel_info(name));
          },
          "name"_a, "A kernel's parameters and resources. Unlike `get_kernel`, it needs no GPU.")
      .def(
          "lowered_name",
          [](const ObjectCode& self, const std::string& name) { return self.lowered_name(name); },
          "name"_a, "The symbol of a kernel or variable.")
      .def_prop_ro(
          "code", [](const ObjectCode& self) { return to_bytes(self.bytes()); },
          "The bytes of the code alone, without Kiln's metadata.")
      .def_prop_ro(
          "code_type",
          [](const ObjectCode& self) -> KILN_ANNOTATED("kiln._values.CodeType") {
            return value_class("CodeType")(std::string{to_string(self.type())});
          },
          "The type of the code, such as 'cubin'.")
      .def_prop_ro("name", &ObjectCode::name, "The name that messages use for this code.")
      .def_prop_ro("arch", &ObjectCode::arch,
                   "The target, such as 'sm_90'. Empty if the code does not say, or holds several.")
      .def_prop_ro("log", &ObjectCode::log, "What the compiler or linker printed.")
      .def_prop_ro(
          "diagnostics", [](const ObjectCode& self) { return to_python(self.diagnostics()); },
          "The log, parsed into messages.")
      .def_prop_ro(
          "made_by",
          [](const ObjectCode& self) -> KILN_ANNOTATED("kiln._values.Backend | None") {
            const std::optional<Backend> backend = self.made_by();
            return backend ? nb::object{to_python(*backend)} : nb::none();
          },
          "The back end that compiled or linked it. None for code from elsewhere.")
      .def_prop_ro(
          "origin",
          [](const ObjectCode& self) -> KILN_ANNOTATED("kiln._values.CacheOrigin") {
            return value_class("CacheOrigin")(std::string{to_string(self.origin())});
          },
          "Where a compile or link found it. 'miss' means that it did the work.")
      .def_prop_ro(
          "kernels",
          [](const ObjectCode& self) {
            std::vector<decltype(to_python(KernelInfo{}))> all;
            for (const KernelInfo& kernel : self.kernels()) {
              all.push_back(to_python(kernel));
            }
            return all;
          },
          "What is known of its kernels without a GPU, sorted by name.")
      .def("__reduce__",
           [](const ObjectCode& self) -> AnyObject {
             return nb::object{
                 nb::make_tuple(nb::module_::import_("kiln").attr("_unpickle_object_code"),
                                nb::make_tuple(to_bytes(self.serialize())))};
           })
      .def("__hash__", [](const ObjectCode& self) { return nb::hash(to_bytes(self.bytes())); })
      .def("__repr__",
           [](const ObjectCode& self) {
             return fmt::format("<kiln.ObjectCode {}: {} bytes of {}>", self.name(),
                                self.bytes().size(), to_string(self.type()));
           })
      .def("_kiln_share", &capsule_of<ObjectCode>);
  compare_by_value(type);
}

}  // namespace kiln::bindings
