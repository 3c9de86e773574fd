#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <complex>
#include <cstdio>
#include <map>

#include "cli/commands.hpp"
#include "kiln/version.hpp"

namespace kiln::cli {
namespace {

/// Adds a subcommand whose arguments fill a `Command`, which then runs.
template <class Command>
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary,
                      Command& command, Status& status) {
  CLI::App& parser = *app.add_subcommand(name, summary);
  parser.add_flag("--json", command.json, "Print one JSON object a line");
  parser.callback([&] { status = run(command); });
  return parser;
}

/// Adds an option that may be repeated. It takes one value each time, so it swallows no file names.
template <class T>
void add_repeated(CLI::App& parser, const std::string& name, std::vector<T>& values,
                  const std::string& kind, const std::string& help) {
  parser.add_option(name, values, help)->allow_extra_args(false)->type_name(kind);
}

void add_emit(CLI::App& parser, CodeType& type, const std::vector<CodeType>& choices) {
  std::map<std::string, CodeType> by_name;
  for (const CodeType choice : choices) {
    by_name.emplace(to_string(choice), choice);
  }
  parser
      .add_option_function<std::string>(
          "--emit", [&type, by_name](const std::string& name) { type = by_name.at(name); },
          "What to make; cubin by default")
      ->check(CLI::IsMember(by_name));
}

template <class Options>
void add_build_options(CLI::App& parser, Options& options) {
  parser.add_flag("--fast-math", options.fast_math, "Trade accuracy for speed");
  parser.add_flag("--line-info", options.line_info, "Record source lines, for profilers");
  parser.add_flag("--debug", options.debug, "Make code for a debugger");
  parser.add_option("--max-registers", options.max_registers, "The limit for each thread");
  add_repeated(parser, "--extra", options.extra, "FLAG", "A raw flag, as in --extra=-ftz=true");
}

void add_compile_options(CLI::App& parser, CompileCommand& command) {
  parser.add_option("FILE", command.files, "C++, or PTX if it ends in .ptx")->required();
  parser.add_option("-o,--output", command.output,
                    "A file or a folder. A name that ends in .kiln keeps the signatures too");
  add_emit(parser, command.type,
           {CodeType::cubin, CodeType::ptx, CodeType::ltoir, CodeType::fatbin});
  const auto set_targets = [&parser, &command](const std::vector<std::string>& targets) {
    if (targets.size() == 1) {
      command.options.arch = targets.front();
      return;
    }
    command.options.archs = targets;
    command.type = parser.count("--emit") > 0 ? command.type : CodeType::fatbin;
  };
  parser
      .add_option_function<std::vector<std::string>>(
          "--arch", set_targets,
          "The target, as in sm_90; else KILN_ARCH or the GPU's. Several make a fatbin")
      ->allow_extra_args(false)
      ->delimiter(',');
  add_repeated(parser, "-I", command.options.include_paths, "DIR", "Search it for headers");
  add_repeated(parser, "-D", command.options.defines, "NAME=VALUE", "Define a macro");
  add_repeated(parser, "--kernel", command.kernels, "EXPRESSION", "Instantiate, as in 'k<float>'");
  parser.add_option("--std", command.options.standard, "11, 14, 17 (the default), 20 or 23");
  parser.add_flag("--rdc", command.options.relocatable, "Make relocatable code, to be linked");
  parser.add_flag("--werror", command.options.warnings_as_errors, "Make warnings errors");
  parser
      .add_option_function<std::string>(
          "--backend",
          [&command](const std::string& name) {
            command.options.backend = name == "nvcc" ? Backend::nvcc : Backend::nvrtc;
          },
          "Use this compiler alone; by default nvcc takes what NVRTC cannot")
      ->check(CLI::IsMember({"nvrtc", "nvcc"}));
  add_build_options(parser, command.options);
  parser
      .add_option("-j,--jobs", command.jobs,
                  "Compile in this many processes; 0 follows the machine")
      ->check(CLI::Range(0, 4096));
  parser
      .add_option("--time-limit", command.time_limit,
                  "Seconds for each file; 600 by default with -j")
      ->check(CLI::Range(0.001, 1e9));
}

void add_link_options(CLI::App& parser, LinkCommand& command) {
  parser.add_option("FILE", command.files, "Relocatable code of any type, or .cu")->required();
  parser
      .add_option("-o,--output", command.output, "A name that ends in .kiln keeps the signatures")
      ->required();
  parser.add_option("--arch", command.options.arch,
                    "The target, as in sm_90; else KILN_ARCH or the GPU's");
  add_emit(parser, command.type, {CodeType::cubin, CodeType::ptx});
  parser.add_flag("--lto", command.options.lto, "Optimise across the inputs");
  add_repeated(parser, "--kernel", command.options.kernels_used, "NAME", "Under LTO, keep only it");
  add_build_options(parser, command.options);
}

std::vector<std::string> boundary_names() {
  std::vector<std::string> names;
  for (int rule = 0; rule <= static_cast<int>(Boundary::odd); ++rule) {
    names.emplace_back(to_string(static_cast<Boundary>(rule)));
  }
  return names;
}

Boundary to_boundary(const std::string& name) {
  const std::vector<std::string> names = boundary_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw UsageError{
        fmt::format("the rule is \"{}\", but must be one of {}", name, fmt::join(names, ", "))};
  }
  return static_cast<Boundary>(found - names.begin());
}

/// Takes NAME=RULE, or NAME=RULE,RULE with one for each axis.
void add_boundaries(const std::string& given, StencilOptions& options) {
  const std::size_t equals = given.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw UsageError{fmt::format("--boundaries takes NAME=RULE, as in u=odd, but got {}", given)};
  }
  const auto [entry, is_new] = options.boundaries.try_emplace(given.substr(0, equals));
  if (!is_new) {
    throw UsageError{fmt::format("--boundaries names {} twice", entry->first)};
  }
  for (std::size_t before = equals; before != std::string::npos;) {
    const std::size_t first = before + 1;
    before = given.find(',', first);
    entry->second.push_back({.low = to_boundary(given.substr(first, before - first))});
  }
}

std::map<std::string, Type> elements() {
  std::map<std::string, Type> named{{"bool", type_of<bool>()},
                                    {"f16", {TypeKind::floating, 2}},
                                    {"bf16", {TypeKind::bfloat, 2}},
                                    {"f32", type_of<float>()},
                                    {"f64", type_of<double>()},
                                    {"c64", type_of<std::complex<float>>()},
                                    {"c128", type_of<std::complex<double>>()}};
  for (const std::size_t size : {1U, 2U, 4U, 8U}) {
    named.emplace(fmt::format("i{}", 8 * size), Type{TypeKind::signed_integer, size});
    named.emplace(fmt::format("u{}", 8 * size), Type{TypeKind::unsigned_integer, size});
  }
  return named;
}

void add_stencil_options(CLI::App& parser, StencilCommand& command) {
  parser.add_option("FILE", command.file, "A stencil's text")->required();
  parser.add_option("-o,--output", command.output, "By default, text goes to the standard output");
  parser.add_option("--arch", command.arch, "The target of a cubin, as in sm_90");
  parser
      .add_option_function<std::string>(
          "--dtype", [&command](const std::string& name) { command.element = elements().at(name); },
          "Of every field; f32 by default")
      ->check(CLI::IsMember(elements()));
  parser
      .add_option_function<std::string>(
          "--arithmetic",
          [&command](const std::string& name) { command.options.arithmetic = elements().at(name); },
          "f64 asks for doubles, though the fields have none")
      ->check(CLI::IsMember({"f32", "f64"}));
  parser.add_option("--emit", command.emit, "cuda by default; ir and schedule are for people")
      ->check(CLI::IsMember({"cuda", "cubin", "ir", "schedule"}));
  parser
      .add_option_function<std::string>(
          "--boundary",
          [&command](const std::string& name) { command.options.boundary = to_boundary(name); },
          "ghost by default")
      ->check(CLI::IsMember(boundary_names()));
  const auto set_boundaries = [&command](const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      add_boundaries(entry, command.options);
    }
  };
  parser
      .add_option_function<std::vector<std::string>>(
          "--boundaries", set_boundaries,
          "A field's or temporary's own rule, or with commas one for each axis")
      ->allow_extra_args(false)
      ->type_name("NAME=RULE");
}

Status parse_and_run(int count, char** arguments) {
  CLI::App app{"Compiles, links and inspects CUDA kernels, with or without a GPU.", "kiln"};
  app.set_version_flag("--version", fmt::format("kiln {}", version()));
  app.require_subcommand(0, 1);
  Status status = Status::done;

  CompileCommand compile;
  add_compile_options(add_command(app, "compile", "Compile C++ or PTX", compile, status), compile);
  LinkCommand link;
  add_link_options(add_command(app, "link", "Link relocatable code", link, status), link);
  InspectCommand inspect;
  add_command(app, "inspect", "Show kernels, parameters and resources", inspect, status)
      .add_option("FILE", inspect.files, "Code of any type")
      ->required();
  StencilCommand stencil;
  add_stencil_options(add_command(app, "stencil", "Generate a stencil's kernels", stencil, status),
                      stencil);
  CacheCommand cache;
  CLI::App& cache_parser =
      add_command(app, "cache", "Show, empty, export or import the cache on disk", cache, status);
  cache_parser.add_option("ACTION", cache.action)
      ->required()
      ->check(CLI::IsMember({"stats", "clear", "export", "import"}));
  cache_parser.add_option("FILE,-o,--output", cache.file, "To export to, or to import");
  InfoCommand info;
  add_command(app, "info", "Show what was found where, and what is missing", info, status)
      .add_flag("--include-path", info.include_path, "Print only the folder of Kiln's headers");

  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::done : Status::wrong_use;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return Status::wrong_use;
  }
  return status;
}

}  // namespace
}  // namespace kiln::cli

int main(int count, char** arguments) {
  using namespace kiln::cli;
  // Opens /dev/null on any closed standard descriptor, so that no file of ours takes its number.
  for (int number = 0; number >= 0 && number <= STDERR_FILENO;) {
    number = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
  try {
    const Status status = parse_and_run(count, arguments);
    if (std::fflush(stdout) != 0) {
      throw std::runtime_error{"cannot write to the standard output"};
    }
    return static_cast<int>(status);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: %s\n", error.what());
    const bool misused = dynamic_cast<const UsageError*>(&error) != nullptr;
    return static_cast<int>(misused ? Status::wrong_use : Status::bad_input);
  }
}
