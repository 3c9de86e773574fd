// Program and Linker.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

using PyProgram = Closable<Program>;
using PyLinker = Closable<Linker>;
using ProgramOptionsObject = KILN_ANNOTATED("kiln._values.ProgramOptions");
using LinkerOptionsObject = KILN_ANNOTATED("kiln._values.LinkerOptions");
using Text = KILN_ANNOTATED("str");

/// Reads the options that ProgramOptions and LinkerOptions have in common.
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
  if (const nb::object spelled = given.attr("std"); !spelled.is_none()) {
    constexpr auto names =
        std::to_array<std::string_view>({"c++11", "c++14", "c++17", "c++20", "c++23"});
    const int standard = 11 + (3 * static_cast<int>(choose(spelled, "the option std", names)));
    if (options.standard != ProgramOptions{}.standard && options.standard != standard) {
      fail("the option std is another name for standard; give only one");
    }
    options.standard = standard;
  }
  read_option(given, "include_paths", options.include_paths);
  read_option(given, "archs", options.archs);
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

/// Compiles or links, with cuda.core's `target_type` and `logs`.
template <class Build>
ObjectCode build_code(nb::handle code_type, nb::handle target_type, nb::handle logs,
                      const Build& build) {
  const nb::handle given = either_keyword(code_type, "code_type", target_type, "target_type");
  const CodeType type = given.is_none() ? CodeType::cubin : to_code_type(given);
  if (!logs.is_none() && !nb::hasattr(logs, "write")) {
    fail("logs must have a `write` method, but is {}", show(logs));
  }
  ObjectCode code = compile_without_gil([&] { return build(type); });
  if (!logs.is_none() && !code.log().empty()) {
    logs.attr("write")(code.log());
  }
  return code;
}

void make_program(PyProgram* self, const Text& source, const Text& source_type,
                  const ProgramOptionsObject& options, const Text& code, const Text& code_type) {
  constexpr auto names = std::to_array<std::string_view>({"c++", "ptx"});
  const nb::handle type = either_keyword(source_type, "source_type", code_type, "code_type");
  new (self) PyProgram{Program{
      convert<std::string>(either_keyword(source, "source", code, "code"), "a program's source"),
      type.is_none() ? SourceType::cpp
                     : static_cast<SourceType>(choose(type, "the source type", names)),
      to_program_options(options)}};
}

/// The arguments of `kiln._pickles.program`. They leave out the cache, which is the process's own.
nb::tuple stored_program(const PyProgram& self) {
  const Program program = self.get();
  const ProgramOptions& options = program.options();
  const auto stored_list = [](const auto& texts) {
    nb::list list;
    for (const auto& text : texts) {
      list.append(as_stored(std::string{text}));
    }
    return list;
  };
  nb::dict headers;
  for (const auto& [name, text] : options.headers) {
    headers[as_stored(name)] = as_stored(text);
  }
  nb::dict stored;
  stored["name"] = as_stored(options.name);
  stored["arch"] = options.arch;
  stored["standard"] = options.standard;
  stored["include_paths"] = stored_list(options.include_paths);
  stored["defines"] = stored_list(options.defines);
  stored["headers"] = headers;
  stored["fast_math"] = options.fast_math;
  stored["relocatable"] = options.relocatable;
  stored["line_info"] = options.line_info;
  stored["debug"] = options.debug;
  stored["max_registers"] = options.max_registers;
  stored["warnings_as_errors"] = options.warnings_as_errors;
  stored["extra"] = stored_list(options.extra);
  if (!options.archs.empty()) {
    stored["archs"] = options.archs;
  }
  if (options.backend) {
    stored["backend"] = std::string{to_string(*options.backend)};
  }
  return nb::make_tuple(as_stored(program.source()),
                        program.source_type() == SourceType::ptx ? "ptx" : "c++", stored);
}

template <class Producer>
nb::class_<Closable<Producer>> producer_class(nb::module_& module, const char* name,
                                              const char* doc) {
  using Self = const Closable<Producer>&;
  return closed_by_with(closable_class<Producer>(module, name, doc))
      .def_prop_ro(
          "backend",
          [](Self self) {
            return to_python(method_without_gil<Producer>(&Producer::backend)(self));
          },
          "The library that does the work.")
      .def_prop_ro("handle", method_without_gil<Producer>(&Producer::handle),
                   "The back end's own object, made on first request: it has its inputs, and has "
                   "not been run.")
      .def(
          "flags",
          [](Self self, const Text& code_type) {
            return without_gil([producer = self.get(), type = to_code_type(code_type)] {
              return producer.flags(type);
            });
          },
          "code_type"_a = "cubin",
          "The flags that the back end is given to make this type of code.")
      .def("_kiln_share", &share_closable<Producer>);
}

void bind_program(nb::module_& module) {
  auto type = producer_class<Program>(
      module, "Program", "Source text with its options. Immutable, and any thread may compile it.");
  behave_as_value(type, "program", &stored_program);
  type.def("__init__", &make_program, "source"_a = nb::none(), "source_type"_a = nb::none(),
           "options"_a = nb::none(), nb::kw_only{}, "code"_a = nb::none(),
           "code_type"_a = nb::none(),
           "`source_type` is 'c++', the default, or 'ptx'. `code` and `code_type` are cuda.core's "
           "names for the two.")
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
             const KILN_ANNOTATED("collections.abc.Sequence[str]") & name_expressions,
             const AnyObject& logs, const Text& target_type) {
            return build_code(
                code_type, target_type, logs,
                [program = self.get(), names = convert<std::vector<std::string>>(
                                           name_expressions, "the list of name expressions")](
                    CodeType wanted) { return program.compile(wanted, names); });
          },
          "code_type"_a = nb::none(), "name_expressions"_a = nb::tuple{}, "logs"_a = nb::none(),
          nb::kw_only{}, "target_type"_a = nb::none(),
          "Compiles to 'cubin', the default, 'ptx', 'ltoir' or 'fatbin', or finds the result in "
          "the cache.\n\n"
          "A name expression, such as 'saxpy<float>', instantiates a template. Any log is written "
          "to "
          "`logs`. `target_type` is cuda.core's name for `code_type`.")
      .def(
          "get_kernel",
          [](const PyProgram& self, const std::string& name) {
            return Closable{
                compile_without_gil([&, program = self.get()] { return program.kernel(name); })};
          },
          "name"_a,
          "Compiles and loads a kernel, such as 'saxpy<float>', and caches it.\n\n"
          "Equal code is loaded once for the process, and shares its variables.")
      .def_prop_ro(
          "source", [](const PyProgram& self) { return self.get().source(); }, "The source text.");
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
          [](const PyLinker& self, const Text& code_type, const Text& target_type) {
            return build_code(
                code_type, target_type, nb::none(),
                [linker = self.get()](CodeType wanted) { return linker.link(wanted); });
          },
          "code_type"_a = nb::none(), nb::kw_only{}, "target_type"_a = nb::none(),
          "Links to 'cubin', the default, or under LTO to 'ptx'. Names and signatures carry over.")
      .def_prop_ro(
          "inputs", [](const PyLinker& self) { return self.get().inputs(); },
          "The code that it links.");
}

}  // namespace

void bind_compiler(nb::module_& module) {
  nb::class_<NativeHandle>{module, "NativeHandle",
                           "An nvrtcProgram, nvJitLinkHandle or CUlinkState, which this keeps "
                           "alive. int() gives its address."}
      .def("__int__", [](const NativeHandle& self) { return as_integer(self.address()); })
      .def("__index__", [](const NativeHandle& self) { return as_integer(self.address()); })
      .def_prop_ro(
          "backend", [](const NativeHandle& self) { return to_python(self.backend()); },
          "The library that the handle belongs to.")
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
