#include "kiln/program.hpp"

#include <algorithm>

#include "code/readers.hpp"
#include "compile/cpp_task.hpp"
#include "compile/fatbin_task.hpp"
#include "compile/flags.hpp"
#include "compile/nvcc/nvcc_session.hpp"
#include "compile/nvrtc_program.hpp"
#include "compile/program_state.hpp"
#include "compile/source/source_tree.hpp"
#include "kiln/linker.hpp"
#include "support/environment.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln {

using namespace detail;

namespace {

std::string clean_text(std::string_view text) {
  return std::string{without_byte_order_mark(text.substr(0, text.find('\0')))};
}

Headers clean_headers(Headers headers) {
  for (auto& [name, text] : headers) {
    text = clean_text(text);
  }
  return headers;
}

bool has_line_info(const ProgramOptions& options) {
  return options.line_info || options.debug ||
         has_flag(parse_flags(options.extra), Flag::Kind::line_info);
}

std::optional<Backend> choose_compiler(std::optional<Backend> asked) {
  if (asked && asked != Backend::nvrtc && asked != Backend::nvcc) {
    fail("{} cannot compile C++; the backend option takes nvrtc or nvcc", to_string(*asked));
  }
  const std::optional<std::string> name = asked ? std::nullopt : environment("KILN_BACKEND");
  if (!name) {
    return asked;
  }
  if (name != "nvrtc" && name != "nvcc") {
    fail("KILN_BACKEND is \"{}\", but must be nvrtc or nvcc", *name);
  }
  return name == "nvcc" ? Backend::nvcc : Backend::nvrtc;
}

void require_one_target(const ProgramOptions& options, CodeType type) {
  if (!options.archs.empty()) {
    fail("archs gives the targets of a fatbin; for {}, give one target as arch", to_string(type));
  }
}

void check_name_expressions(const std::vector<std::string>& name_expressions) {
  for (const std::string& expression : name_expressions) {
    if (trim(expression).empty() || expression.find_first_of({"\n\r\0", 3}) != std::string::npos) {
      fail("the name expression \"{}\" must be one line that names a kernel or variable",
           expression);
    }
  }
}

}  // namespace

Linker detail::linker_for_ptx(const Program& program) {
  const ProgramOptions& options = program.options();
  CodeData code{CodeType::ptx, options.name, clean_text(program.source())};
  try {
    code.contents = read_ptx(code.bytes);
  } catch (const FormatError&) {  // NOLINT(bugprone-empty-catch): ptxas will say what, and where.
  }
  return Linker{{make_object_code(std::move(code))},
                {.name = options.name,
                 .arch = options.arch,
                 .line_info = options.line_info,
                 .debug = options.debug,
                 .max_registers = options.max_registers,
                 .extra = options.extra,
                 .cache = options.cache}};
}

DebugPaths detail::keep_for_debuggers(const Program& program, Tiers& cache) {
  DebugPaths paths;
  const auto keep = [&](const std::string& name, const std::string& text) {
    if (contains(name, "\"") || try_read_file(name) != text) {
      const std::string plain = replace_all(file_name(name), "\"", "'");
      if (const auto path = cache.store_source(plain.empty() ? "source" : plain, text)) {
        paths.emplace(name, *path);
      }
    }
  };
  if (program.source_type() == SourceType::cpp && has_line_info(program.options())) {
    keep(program.options().name, program.source());
    for (const auto& [name, text] : program.options().headers) {
      keep(name, text);
    }
  }
  return paths;
}

std::shared_ptr<Task> detail::make_task(const Program& program, CodeType type,
                                        const std::vector<std::string>& name_expressions,
                                        DebugPaths debug_paths) {
  const ProgramOptions& options = program.options();
  if (type == CodeType::fatbin) {
    return make_fatbin_task(program, name_expressions, debug_paths);
  }
  require_one_target(options, type);
  if (program.source_type() == SourceType::cpp) {
    check_name_expressions(name_expressions);
    return make_cpp_task(program, {options.name, program.source(), options.headers,
                                   parse_flags(nvrtc_flags(options, type)), name_expressions, type,
                                   options.backend, std::move(debug_paths)});
  }
  if (type != CodeType::cubin || options.relocatable) {
    fail("PTX compiles only to a finished cubin; to link {}, give ObjectCode::from_ptx to a Linker",
         options.name);
  }
  return make_task(linker_for_ptx(program), type, true);
}

void detail::check_result(const Program& program, const std::vector<std::string>& name_expressions,
                          const ObjectCode& code) {
  if (program.source_type() == SourceType::ptx) {
    for (const std::string& expression : name_expressions) {
      code.lowered_name(expression);  // PTX has no templates, so this only checks the name.
    }
  }
  if (program.options().warnings_as_errors &&
      std::ranges::count(code.diagnostics(), Severity::warning, &Diagnostic::severity) > 0) {
    throw CompileError{
        fmt::format("cannot compile {}, as warnings are errors", program.options().name),
        code.log(), program.flags(code.type()), code.diagnostics()};
  }
}

Program::Program(std::string source, SourceType type, ProgramOptions options)
    : state_{std::make_shared<ProgramState>()} {
  if (options.name.empty()) {
    options.name = type == SourceType::ptx ? "program.ptx" : "program.cu";
  }
  if (type == SourceType::cpp) {
    options.backend = choose_compiler(options.backend);
  }
  if (!options.arch.empty() && !options.archs.empty()) {
    fail("give arch or archs, not both");
  }
  check_source_text(source, options.name);
  for (const auto& [name, text] : options.headers) {
    check_source_text(text, name);
  }
  state_->source = std::move(source);
  state_->type = type;
  state_->options = std::move(options);
}

Program Program::from_file(const fs::path& path, ProgramOptions options) {
  if (options.name.empty()) {
    options.name = path.native();
  }
  return Program{read_file(path, max_source_size),
                 path.extension() == ".ptx" ? SourceType::ptx : SourceType::cpp,
                 std::move(options)};
}

ObjectCode Program::compile(CodeType type, const std::vector<std::string>& name_expressions) const {
  const std::shared_ptr<Tiers> cache = tiers_of(options().cache);
  const std::optional<ObjectCode> code =
      obtain(*make_task(*this, type, name_expressions, keep_for_debuggers(*this, *cache)), *cache);
  if (!code) {
    return compile_in_worker(*this, type, name_expressions);
  }
  check_result(*this, name_expressions, *code);
  return *code;
}

Backend Program::backend() const {
  return source_type() == SourceType::cpp ? options().backend.value_or(Backend::nvrtc)
                                          : linker_for_ptx(*this).backend();
}

NativeHandle Program::handle() const {
  return state_->handle.get([this] {
    if (source_type() == SourceType::ptx) {
      return linker_for_ptx(*this).handle();
    }
    if (backend() == Backend::nvcc) {
      return Access::make<NativeHandle>(Backend::nvcc, nullptr);
    }
    return make_handle(Backend::nvrtc,
                       std::make_shared<NvrtcProgram>(clean_text(source()), options().name,
                                                      clean_headers(options().headers)));
  });
}

std::vector<std::string> Program::flags(CodeType type) const {
  if (type == CodeType::fatbin) {
    std::vector<std::string> all;
    for (const FatbinPart& part : fatbin_parts(*this)) {
      std::ranges::move(part.program.flags(part.type), std::back_inserter(all));
    }
    return all;
  }
  require_one_target(options(), type);
  if (source_type() == SourceType::ptx) {
    return linker_for_ptx(*this).flags(type);
  }
  const std::vector<std::string> flags = nvrtc_flags(options(), type);
  return backend() == Backend::nvcc ? spell(nvcc_flags(parse_flags(flags), type)) : flags;
}

const std::string& Program::source() const noexcept { return state_->source; }

SourceType Program::source_type() const noexcept { return state_->type; }

const ProgramOptions& Program::options() const noexcept { return state_->options; }

}  // namespace kiln
