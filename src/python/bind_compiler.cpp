// Program and Linker.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

using PyProgram = Closable<Program>;
using PyLinker = Closable<Linker>;
using ProgramOptionsObject = KILN_ANNOTATED("kiln._values.ProgramOptions");
using LinkerOptionsObject = KILN_ANNOTATED("kiln._values.LinkerOptions");
using Text = KILN_ANNOTATED("str");

/// What programs and links have in common.
template <class Options>
Options read_common(nb::handle given, const char* class_name) {
  require_value(given, class_name);
  Options options;
  read_option(given, "name", options.name);
  read_option(given, "arch", options.arch);
  read_option(given, "fast_math", options.fast_math);
  read_option(given, "line_info", options.line_info);
  read_option(given, "debug", options.debug);
  read_option(given, "max_registers", options.max_registers);
  read_option(given, "extra", options.extra);
  options.cache = to_cache(given.attr("cache"));
  return options;
}

ProgramOptions to_program_options(nb::handle given) {
  if (given.is_none()) {
    return {};
  }
  auto options = read_common<ProgramOptions>(given, "ProgramOptions");
  read_option(given, "standard", options.standard);
  read_option(given, "include_paths", options.include_paths);
  read_option(given, "headers", options.headers);
  read_option(given, "relocatable", options.relocatable);
  read_option(given, "warnings_as_errors", options.warnings_as_errors);
  if (const nb::object backend = given.attr("backend"); !backend.is_none()) {
    constexpr auto names = std::to_array<std::string_view>({"nvrtc", "nvcc"});
    options.backend =
        choose(backend, "the option backend", names) == 0 ? Backend::nvrtc : Backend::nvcc;
  }
  if (const nb::object defines = given.attr("defines"); nb::hasattr(defines, "items")) {
    for (const nb::handle item : defines.attr("items")()) {
      const nb::object value = item[1];
      options.defines.push_back(
          convert<std::string>(item[0], "a macro's name") +
          (value.is_none() ? ""
                           : "=" + nb::cast<std::string>(nb::str{
                                       PyBool_Check(value.ptr()) ? nb::int_{value} : value})));
    }
  } else {
    read_option(given, "defines", options.defines);
  }
  return options;
}

LinkerOptions to_linker_options(nb::handle given) {
  if (given.is_none()) {
    return {};
  }
  auto options = read_common<LinkerOptions>(given, "LinkerOptions");
  read_option(given, "lto", options.lto);
  read_option(given, "kernels_used", options.kernels_used);
  read_option(given, "drop_unused_variables", options.drop_unused_variables);
  if (const nb::object backend = given.attr("backend"); !backend.is_none()) {
    constexpr auto names = std::to_array<std::string_view>({"nvjitlink", "driver"});
    options.backend =
        choose(backend, "the option backend", names) == 0 ? Backend::nvjitlink : Backend::driver;
  }
  return options;
}

template <class Work>
auto compiling(const Work& work) {
  const WithoutGil released;
  const Compiling scope;
  return work();
}

template <class Producer>
nb::class_<Closable<Producer>> producer_class(nb::module_& module, const char* name,
                                              const char* doc) {
  using Self = const Closable<Producer>&;
  return closed_by_with(closable_class<Producer>(module, name, doc))
      .def_prop_ro(
          "backend",
          [](Self self) { return to_python(unlocked<Producer>(&Producer::backend)(self)); },
          "The library that does the work.")
      .def_prop_ro("handle", unlocked<Producer>(&Producer::handle),
                   "The back end's own object, made on first request: it has its inputs, and has "
                   "not been run.")
      .def(
          "flags",
          [](Self self, const Text& code_type) {
            return without_gil([producer = self.get(), type = to_code_type(code_type)] {
              return producer.flags(type);
            });
          },
          "code_type"_a = "cubin", "What the back end is told in order to make such code.")
      .def("_kiln_share", &share_closable<Producer>);
}

void bind_program(nb::module_& module) {
  producer_class<Program>(module, "Program",
                          "Source text with its options. Immutable, and any thread may compile it.")
      .def(
          "__init__",
          [](PyProgram* self, std::string source, const Text& type,
             const ProgramOptionsObject& options) {
            constexpr auto names = std::to_array<std::string_view>({"c++", "ptx"});
            new (self) PyProgram{Program{
                std::move(source), static_cast<SourceType>(choose(type, "the source type", names)),
                to_program_options(options)}};
          },
          "source"_a, "source_type"_a = "c++", "options"_a = nb::none(),
          "`source_type` is 'c++' or 'ptx'.")
      .def_static(
          "from_file",
          [](const std::filesystem::path& path, const ProgramOptionsObject& given) {
            return PyProgram{without_gil([&, options = to_program_options(given)] {
              return Program::from_file(path, options);
            })};
          },
          "path"_a, "options"_a = nb::none(), "Reads PTX if the name ends in '.ptx', and else C++.")
      .def(
          "compile",
          [](const PyProgram& self, const Text& code_type,
             const KILN_ANNOTATED("collections.abc.Sequence[str]") & name_expressions) {
            return compiling([program = self.get(), type = to_code_type(code_type),
                              names = convert<std::vector<std::string>>(
                                  name_expressions, "the list of name expressions")] {
              return program.compile(type, names);
            });
          },
          "code_type"_a = "cubin", "name_expressions"_a = nb::tuple{},
          "Compiles to 'cubin', 'ptx' or 'ltoir', or finds the result in the cache.\n\n"
          "A name expression, such as 'saxpy<float>', instantiates a template.")
      .def_prop_ro(
          "source", [](const PyProgram& self) { return self.get().source(); }, "Its text.");
}

void bind_linker(nb::module_& module) {
  producer_class<Linker>(
      module, "Linker",
      "Relocatable code with the options to link it. Immutable, and any thread may link.")
      .def(
          "__init__",
          [](PyLinker* self, const nb::args& inputs, const LinkerOptionsObject& options) {
            new (self)
                PyLinker{Linker{convert<std::vector<ObjectCode>>(
                                    inputs, "a Linker takes ObjectCode one by one, so its inputs"),
                                to_linker_options(options)}};
          },
          "inputs"_a, "options"_a = nb::none(),
          nb::sig("def __init__(self, *inputs: ObjectCode, options: kiln._values.LinkerOptions | "
                  "None = None) -> None"))
      .def(
          "link",
          [](const PyLinker& self, const Text& code_type) {
            return compiling([linker = self.get(), type = to_code_type(code_type)] {
              return linker.link(type);
            });
          },
          "code_type"_a = "cubin",
          "Links to 'cubin' or, under LTO, to 'ptx'. Names and signatures carry over.")
      .def_prop_ro(
          "inputs", [](const PyLinker& self) { return self.get().inputs(); },
          "The code that it links.");
}

}  // namespace

void bind_compiler(nb::module_& module) {
  nb::class_<NativeHandle>{
      module, "NativeHandle",
      "An nvrtcProgram, nvJitLinkHandle or CUlinkState, which this keeps alive. int() gives it."}
      .def("__int__", [](const NativeHandle& self) { return as_integer(self.address()); })
      .def("__index__", [](const NativeHandle& self) { return as_integer(self.address()); })
      .def_prop_ro(
          "backend", [](const NativeHandle& self) { return to_python(self.backend()); },
          "Whose it is.")
      .def(
          "function",
          [](const NativeHandle& self, const std::string& name) {
            return reinterpret_cast<std::uintptr_t>(self.function<void()>(name));
          },
          "name"_a,
          "The address of a function in the very library that made the handle, as for ctypes.");
  bind_program(module);
  bind_linker(module);
}

}  // namespace kiln::bindings
