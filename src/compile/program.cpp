#include "kiln/program.hpp"

#include <algorithm>

#include "code/readers.hpp"
#include "compile/cached_compile.hpp"
#include "compile/flags.hpp"
#include "compile/lazy_handle.hpp"
#include "compile/nvrtc_program.hpp"
#include "compile/source/source_tree.hpp"
#include "kiln/linker.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln {

using namespace detail;

struct detail::ProgramState {
  std::string source;
  SourceType type = SourceType::cpp;
  ProgramOptions options;
  LazyHandle handle;
};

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

CompileRequest make_request(const ProgramState& program, CodeType type,
                            const std::vector<std::string>& name_expressions) {
  for (const std::string& expression : name_expressions) {
    if (trim(expression).empty() || expression.find_first_of({"\n\r\0", 3}) != std::string::npos) {
      fail("the name expression \"{}\" must be one line that names a kernel or variable",
           expression);
    }
  }
  const ProgramOptions& options = program.options;
  const bool has_line_info = options.line_info || options.debug ||
                             std::ranges::any_of(options.extra, [](const std::string& flag) {
                               return flag == "-G" || flag.ends_with("-lineinfo") ||
                                      flag.ends_with("-line-info") ||
                                      flag.ends_with("-device-debug");
                             });
  return {options.name,     program.source, options.headers, nvrtc_flags(options, type),
          name_expressions, type,           has_line_info};
}

Linker linker_for_ptx(const ProgramState& program) {
  const ProgramOptions& options = program.options;
  CodeData code{CodeType::ptx, options.name, clean_text(program.source)};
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

ObjectCode compile_ptx(const ProgramState& program, CodeType type,
                       const std::vector<std::string>& name_expressions) {
  if (type != CodeType::cubin || program.options.relocatable) {
    fail("PTX compiles only to a finished cubin; to link {}, give ObjectCode::from_ptx to a Linker",
         program.options.name);
  }
  try {
    const ObjectCode code = linker_for_ptx(program).link();
    for (const std::string& expression : name_expressions) {
      code.lowered_name(expression);  // PTX has no templates, so this only checks the name.
    }
    return code;
  } catch (const LinkError& error) {
    throw CompileError{"cannot compile " + program.options.name, error.log(), error.options(),
                       error.diagnostics()};
  }
}

}  // namespace

Program::Program(std::string source, SourceType type, ProgramOptions options)
    : state_{std::make_shared<ProgramState>()} {
  if (options.name.empty()) {
    options.name = type == SourceType::ptx ? "program.ptx" : "program.cu";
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
  const ObjectCode code = source_type() == SourceType::ptx
                              ? compile_ptx(*state_, type, name_expressions)
                              : compile_cached(make_request(*state_, type, name_expressions),
                                               *tiers_of(options().cache));
  if (options().warnings_as_errors &&
      std::ranges::count(code.diagnostics(), Severity::warning, &Diagnostic::severity) > 0) {
    throw CompileError{fmt::format("cannot compile {}, as warnings are errors", options().name),
                       code.log(), flags(type), code.diagnostics()};
  }
  return code;
}

Backend Program::backend() const {
  return source_type() == SourceType::cpp ? Backend::nvrtc : linker_for_ptx(*state_).backend();
}

NativeHandle Program::handle() const {
  return state_->handle.get([this] {
    if (source_type() == SourceType::ptx) {
      return linker_for_ptx(*state_).handle();
    }
    return make_handle(Backend::nvrtc,
                       std::make_shared<NvrtcProgram>(clean_text(source()), options().name,
                                                      clean_headers(options().headers)));
  });
}

std::vector<std::string> Program::flags(CodeType type) const {
  return source_type() == SourceType::cpp ? nvrtc_flags(options(), type)
                                          : linker_for_ptx(*state_).flags(type);
}

const std::string& Program::source() const noexcept { return state_->source; }

SourceType Program::source_type() const noexcept { return state_->type; }

const ProgramOptions& Program::options() const noexcept { return state_->options; }

}  // namespace kiln
