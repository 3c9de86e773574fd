// kiln compile, link, stencil and inspect.

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <map>

#include "cli/report.hpp"
#include "kiln/compile_service.hpp"
#include "kiln/error.hpp"
#include "kiln/toolkit.hpp"
#include "support/progress_bar.hpp"

namespace kiln::cli {
namespace {

/// Checks the options once, so that an error in them is not blamed on a file.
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

void check_output_is_not_an_input(const fs::path& output, const std::vector<fs::path>& inputs) {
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
    check_output_is_not_an_input(path, command.files);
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
    code.save_bare(output);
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

/// Compiles all of a command's files at once.
class ParallelCompile {
 public:
  explicit ParallelCompile(const CompileCommand& command)
      : bar_{command.files.size()}, service_{{.max_workers = command.jobs.value_or(1)}} {
    JobOptions options{.on_progress = [this](const Progress& /*progress*/) { ++done_; }};
    if (command.time_limit) {
      options.time_limit = std::chrono::milliseconds{std::llround(1000 * *command.time_limit)};
    }
    for (const fs::path& file : command.files) {
      try {
        results_.emplace_back(service_.compile(Program::from_file(file, command.options),
                                               command.type, command.kernels, options));
      } catch (const Error&) {
        results_.emplace_back(std::current_exception());
        ++done_;
      }
    }
  }

  ObjectCode get(std::size_t index) {
    if (const auto* const error = std::get_if<std::exception_ptr>(&results_[index])) {
      std::rethrow_exception(*error);
    }
    const auto& future = std::get<CodeFuture>(results_[index]);
    for (std::chrono::milliseconds pause{0}; !future.wait_for(pause);
         pause = std::chrono::milliseconds{100}) {
      bar_.show(done_);
    }
    bar_.clear();
    return future.get();
  }

 private:
  detail::ProgressBar bar_;
  std::atomic<std::size_t> done_{0};
  CompileService service_;
  std::vector<std::variant<CodeFuture, std::exception_ptr>> results_;
};

}  // namespace

Status run(const CompileCommand& command) {
  check_options(command.options, command.type);
  const std::vector<fs::path> outputs = plan_outputs(command);
  std::optional<ParallelCompile> parallel;
  if (command.jobs || command.time_limit) {
    parallel.emplace(command);
  }
  Status status = Status::done;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const fs::path& file = command.files[index];
    const auto produce = [&] {
      return write(
          parallel
              ? parallel->get(index)
              : Program::from_file(file, command.options).compile(command.type, command.kernels),
          outputs[index]);
    };
    status = std::max(status, report(file, command.json, produce));
  }
  return status;
}

Status run(const LinkCommand& command) {
  // Compiled inputs can tell the target themselves.
  const bool needs_target = !command.options.arch.empty() ||
                            std::ranges::count(command.files, ".cu", &fs::path::extension) > 0;
  if (toolkit_info().nvrtc.found && needs_target) {
    check_options({.arch = command.options.arch, .max_registers = command.options.max_registers},
                  command.type);
  }
  check_output_is_not_an_input(command.output, command.files);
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
  check_output_is_not_an_input(command.output, {command.file});
  const auto generate = [&] {
    const Stencil stencil = Stencil::from_file(command.file, command.options);
    const Type& element = command.element;
    if (command.emit == "ir") {
      return stencil.ir(element);
    }
    return command.emit == "schedule" ? stencil.schedule(element) : stencil.source(element);
  };
  if (command.emit == "cubin") {
    const ProgramOptions options{
        .name = "stencil.cu", .arch = command.arch, .backend = Backend::nvrtc};
    check_options(options, CodeType::cubin);
    return report(command.file, command.json, [&] {
      return write(Program{generate(), SourceType::cpp, options}.compile(), command.output);
    });
  }
  if (command.json) {
    throw UsageError{"--json describes a cubin; add --emit cubin"};
  }
  const std::string text = generate();
  if (command.output.empty()) {
    fmt::print("{}", text);
  } else if (!(std::ofstream{command.output} << text << std::flush)) {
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
