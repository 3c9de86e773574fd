#include "compile/nvcc/nvcc_compiler.hpp"

#include <algorithm>
#include <thread>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "compile/nvcc/nvcc_probes.hpp"
#include "compile/nvcc/nvcc_tracker.hpp"
#include "compile/source/expanded_text.hpp"
#include "compile/source/tile_kernels.hpp"
#include "support/text.hpp"
#include "toolkit/nvcc.hpp"

namespace kiln::detail {
namespace {

class NvccCompiler {
 public:
  NvccCompiler(const CompileRequest& request, const Roots& roots, const Digest& seed)
      : request_{request}, roots_{roots}, flags_{request.flags} {
    if (nvcc().version >= CudaVersion{12, 9} && !has_flag(flags_, Flag::Kind::random_seed)) {
      flags_.push_back(seed_flag(seed));
    }
  }

  Compilation compile() {
    Compilation result{{request_.type, request_.name}};
    const Preprocessed program = preprocess(result);
    refuse_tile_kernels(program.text, request_);
    auto output = session_.compile(program.text + program.instances(), flags_, request_.type);
    log_ += restored(output.log);
    if (!output.code) {
      fail_with_log();
    }

    CodeData& code = result.code;
    code.bytes = std::move(*output.code);
    code.contents = read_contents(code.type, code.bytes);
    code.contents.arch = request_.arch();
    code.log = log_;
    code.diagnostics = parse_diagnostics(log_);
    code.made_by = Backend::nvcc;
    probe_with_nvcc(session_, request_, flags_, program, code);
    result.names_its_files = request_.has_line_info() || names_own_file(program.text, code);
    return result;
  }

 private:
  /// Runs the host's preprocessor, and records the dependencies in `result`. If a file had only
  /// just changed, nothing shows which version was read, so it runs once more.
  Preprocessed preprocess(Compilation& result) {
    const std::vector<std::string> arguments = session_.preprocessor_command();
    result.host_compiler = arguments.front();
    HostCompiler::find(arguments.front());
    for (bool is_first = true;; is_first = false) {
      const std::int64_t start = time_now();
      const SourceTree tree{request_, roots_};
      const NvccInputs inputs{request_, roots_, tree, session_};
      const CommandResult run = session_.run(inputs.command(arguments));
      NvccTracker tracker{request_, roots_, tree, inputs, run.output, start};
      std::string text = tracker.read(try_read_file(session_.folder() / "expanded").value_or(""));
      log_ = preprocessor_log(run, tracker, inputs);
      if (run.status != 0) {
        fail_with_log();
      }
      if (tracker.saw_new_file() && is_first) {
        std::this_thread::sleep_for(std::chrono::milliseconds{30});
        continue;
      }
      result.dependencies = tracker.dependencies();
      result.why_uncacheable = tracker.saw_new_file() ? "a header changed during the compile"
                                                      : tracker.why_uncacheable();
      own_files_ = tracker.own_files();
      names_ = tracker.names();
      return split(std::move(text));
    }
  }

  Preprocessed split(std::string text) const {
    auto names = take_name_expressions(text);
    const std::size_t marker = text.rfind(fmt::format("\n# 1 \"{}\"\n", probe_file));
    if (!names || names->size() != request_.name_expressions.size() ||
        marker == std::string::npos) {
      fail("{} ends inside a comment, a string or the arguments of a macro", request_.name);
    }
    std::string probe = text.substr(marker);
    text.resize(marker);
    return {std::move(text), std::move(probe), std::move(*names)};
  }

  /// The preprocessor's messages, in the form of nvcc's own.
  static std::string preprocessor_log(const CommandResult& run, const NvccTracker& tracker,
                                      const NvccInputs& inputs) {
    std::string text;
    for (Diagnostic& diagnostic : parse_diagnostics(run.output)) {
      diagnostic.file = tracker.name_of(diagnostic.file);
      if (!inputs.holds(diagnostic.file) && !contains(diagnostic.message, "#pragma once in main")) {
        text += to_log(diagnostic);
      }
    }
    return run.status != 0 && text.empty() ? run.output : text;
  }

  /// `log` with the user's names for files, in place of those that line information needs.
  std::string restored(std::string log) const {
    for (const auto& [name, path] : request_.debug_paths) {
      log = replace_all(log, path, name);
    }
    if (request_.has_line_info()) {
      for (const auto& [path, name] : names_) {
        if (!name.starts_with('/')) {
          log = replace_all(log, fmt::format("{}(", fs::absolute(name).native()),
                            fmt::format("{}(", name));
        }
      }
    }
    return log;
  }

  /// Whether a macro has put the path of one of the program's own files in a string.
  bool names_own_file(std::string_view text, const CodeData& code) const {
    return std::ranges::any_of(own_files_, [&](const std::string& name) {
      for (std::size_t at = text.find(name + "\""); at != std::string_view::npos;
           at = text.find(name + "\"", at + 1)) {
        if (!text.substr(text.rfind('\n', at) + 1).starts_with("# ")) {
          return code.type != CodeType::cubin || contains(code.bytes, name);
        }
      }
      return contains(code.bytes, name);
    });
  }

  [[noreturn]] void fail_with_log() const {
    std::string readable = without_messages(demangle_within(log_), [](std::string_view message) {
      return contains(message, "cannot deduce") && contains(message, "__kiln_instance_");
    });
    readable += hints_for(readable, {});
    throw CompileError{"cannot compile " + request_.name, readable,
                       spell(nvcc_flags(request_.flags, request_.type)),
                       parse_diagnostics(readable)};
  }

  const CompileRequest& request_;
  const Roots& roots_;
  Flags flags_;
  NvccSession session_{request_};
  std::string log_;
  std::set<std::string> own_files_;
  std::map<std::string, std::string> names_;
};

}  // namespace

Compilation compile_with_nvcc(const CompileRequest& request, const Roots& roots,
                              const Digest& seed) {
  return NvccCompiler{request, roots, seed}.compile();
}

Digest nvcc_identity(const std::string& host_compiler) try {
  const std::string& own = nvcc().identity;
  return hash(own + HostCompiler::find(host_compiler).identity);
} catch (const ToolkitError&) {
  return hash(HostCompiler::default_name());
}

}  // namespace kiln::detail
