// kiln compile, link, stencil and inspect.

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "cli/report.hpp"
#include "kiln/error.hpp"
#include "kiln/toolkit.hpp"

namespace kiln::cli {
namespace {

/// Finds fault with the options once, before any file is blamed for it.
void check_options(const ProgramOptions& options, CodeType type) {
  try {
    Program{"", SourceType::cpp, options}.flags(type);
  } catch (const Error& error) {
    if (toolkit_info().nvrtc.found) {
      throw UsageError{error.what()};
    }
    throw;
  }
}

void check_spares_inputs(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    if (std::error_code ignored; fs::equivalent(input, output, ignored)) {
      throw UsageError{fmt::format("the output would overwrite the input {}", input.native())};
    }
  }
}

/// Where each file's result goes. A path is empty if it goes nowhere.
std::vector<fs::path> plan_outputs(const CompileCommand& command) {
  const fs::path& output = command.output;
  const bool is_folder = !output.empty() && (command.files.size() > 1 || !output.has_filename() ||
                                             fs::is_directory(output));
  if (is_folder && fs::exists(output) && !fs::is_directory(output)) {
    throw UsageError{fmt::format("-o must name a folder here, but {} is a file", output.native())};
  }

  std::vector<fs::path> outputs;
  std::map<fs::path, fs::path> sources;
  for (const fs::path& file : command.files) {
    const fs::path name = file.filename().replace_extension(to_string(command.type));
    const fs::path& path = outputs.emplace_back(is_folder ? output / name : output);
    check_spares_inputs(path, command.files);
    if (const auto [other, fresh] = sources.emplace(path, file); is_folder && !fresh) {
      throw UsageError{fmt::format("{} and {} would both be written to {}", other->second.native(),
                                   file.native(), path.native())};
    }
  }
  if (is_folder) {
    fs::create_directories(output);
  }
  return outputs;
}

ObjectCode write(const ObjectCode& code, const fs::path& output) {
  if (output.extension() == ".kiln") {
    code.save(output);
  } else if (!output.empty()) {
    code.save_bytes(output);
  }
  return code;
}

ObjectCode read_link_input(const fs::path& file, const LinkerOptions& options) {
  if (file.extension() != ".cu") {
    return ObjectCode::from_file(file);
  }
  return Program::from_file(file, {.arch = options.arch,
                                   .fast_math = options.fast_math,
                                   .relocatable = true,
                                   .line_info = options.line_info,
                                   .debug = options.debug,
                                   .max_registers = options.max_registers})
      .compile(options.lto ? CodeType::ltoir : CodeType::cubin);
}

}  // namespace

Status run(const CompileCommand& command) {
  check_options(command.options, command.type);
  const std::vector<fs::path> outputs = plan_outputs(command);
  Status status = Status::done;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const fs::path& file = command.files[index];
    status =
        std::max(status, report(file, command.json, [&] {
                   const Program program = Program::from_file(file, command.options);
                   return write(program.compile(command.type, command.kernels), outputs[index]);
                 }));
  }
  return status;
}

Status run(const LinkCommand& command) {
  if (toolkit_info().nvrtc.found) {
    check_options({.arch = command.options.arch, .max_registers = command.options.max_registers},
                  command.type);
  }
  check_spares_inputs(command.output, command.files);
  return report(command.output, command.json, [&] {
    std::vector<ObjectCode> inputs;
    inputs.reserve(command.files.size());
    for (const fs::path& file : command.files) {
      inputs.push_back(read_link_input(file, command.options));
    }
    LinkerOptions options = command.options;
    options.name = command.output.native();
    return write(Linker{inputs, options}.link(command.type), command.output);
  });
}

Status run(const StencilCommand& command) {
  check_spares_inputs(command.output, {command.file});
  const auto generate = [&] {
    return Stencil::from_file(command.file, {.boundary = command.boundary})
        .source(command.dtype == "f32" ? type_of<float>() : type_of<double>());
  };
  if (command.emit == "cubin") {
    const ProgramOptions options{.name = "stencil.cu", .arch = command.arch};
    check_options(options, CodeType::cubin);
    return report(command.file, command.json, [&] {
      return write(Program{generate(), SourceType::cpp, options}.compile(), command.output);
    });
  }
  if (command.json) {
    throw UsageError{"--json describes a cubin; add --emit cubin"};
  }
  const std::string source = generate();
  if (command.output.empty()) {
    fmt::print("{}", source);
  } else if (!(std::ofstream{command.output} << source << std::flush)) {
    throw FileError{"cannot write " + command.output.native()};
  }
  return Status::done;
}

Status run(const InspectCommand& command) {
  Status status = Status::done;
  for (const fs::path& file : command.files) {
    status =
        std::max(status, report(file, command.json, [&] { return ObjectCode::from_file(file); }));
  }
  return status;
}

}  // namespace kiln::cli
