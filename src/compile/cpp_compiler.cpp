#include "compile/cpp_compiler.hpp"

#include <algorithm>
#include <atomic>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "compile/signatures/answers.hpp"
#include "compile/signatures/kernel_scan.hpp"
#include "compile/source/listing.hpp"
#include "compile/source/stand_ins.hpp"
#include "compile/tracking/tracker.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// A guard against a loop; each run but the last mends something, so few are ever needed.
constexpr int max_runs = 24;

std::atomic<bool> takes_listing_flag{true};

/// One run of NVRTC.
struct Run {
  std::optional<Probed> result;
  std::string log;
  std::string listing;
};

class Compiler {
 public:
  Compiler(const CompileRequest& request, const Roots& roots, const Digest& seed)
      : request_{request},
        seed_{seed},
        translation_{request, roots},
        tracker_{request, roots, translation_.tree()} {}

  Compilation compile() {
    Declarations declarations = scan_program(translation_.tree());
    probes_.add(declarations);
    for (const std::string& expression : request_.name_expressions) {
      probes_.add(expression);
    }

    Probed probed = run_to_success();
    if (!is_complete(probed, declarations)) {
      if (!listing_.empty()) {
        declarations = scan_preprocessed(preprocessed_text(listing_));
      }
      if (probe_hidden_kernels(probed, declarations, probes_)) {
        log(LogLevel::info, "{} is compiled twice, as macros hide a kernel; name it to save that",
            request_.name);
        probed = run_to_success();
      }
    }
    apply_answers(probed, declarations);
    check_host_calls(probed.code);
    const bool names_files = names_its_files(probed.code);
    return {std::move(probed.code), tracker_.dependencies(), tracker_.doubt(), names_files};
  }

 private:
  NvrtcInput input() const { return is_plain_ ? translation_.plain_input() : translation_.input(); }

  /// Tries the program as nvcc would read it, and then as NVRTC alone would.
  Probed run_to_success() {
    const Probes all_probes = probes_;
    Run first = run_until_stuck();
    const NvrtcInput tried = input();
    const bool may_differ = contains(tried.source, "include") || tried.flags != request_.flags ||
                            tried.source != translation_.plain_input().source ||
                            !pre_includes(tried.flags).empty();
    if (!first.result && !is_plain_ && may_differ) {
      is_plain_ = true;
      probes_ = all_probes;
      if (Run second = run_until_stuck(); second.result) {
        first = std::move(second);
      }
    }
    if (!first.result) {
      fail_with(first.log);
    }
    listing_ = std::move(first.listing);
    return std::move(*first.result);
  }

  /// Goes on without any probe that fails, so that an error is always the program's own.
  Run run_until_stuck() {
    NvrtcInput given = input();
    while (true) {
      Run run = run_nvrtc(given, probes_, request_.type);
      const std::vector<Sighting> sightings = tracker_.add_run(given, run.listing);
      if (!is_plain_ && (!sightings.empty() || !run.result)) {
        translation_.discover(sightings);
        if (!run.result && translation_.input() == given) {
          translation_.adapt(run.log);
        }
        if (NvrtcInput next = translation_.input(); next != given && runs_ < max_runs) {
          given = std::move(next);
          continue;
        }
      }
      if (run.result || !probes_.drop_blamed(run.log)) {
        return run;
      }
    }
  }

  Run run_nvrtc(const NvrtcInput& given, const Probes& probes, CodeType type) {
    NvrtcProgram program{given.source + probes.source(), request_.name, given.headers};
    for (const auto& expressions : {request_.name_expressions, probes.name_expressions()}) {
      for (const std::string& expression : expressions) {
        program.add_name_expression(expression);
      }
    }
    const MemoryFile listing;
    std::vector<std::string> flags = given.flags;
    const bool lists = !listing.path().empty() && takes_listing_flag;
    if (lists) {
      flags.insert(flags.begin() + 1, std::string{listing_flag} + listing.path());
    }
    const auto is_seed = [](const std::string& flag) { return contains(flag, "-frandom-seed"); };
    if (nvrtc().version >= CudaVersion{12, 9} && std::ranges::none_of(flags, is_seed)) {
      flags.push_back(fmt::format("-frandom-seed={}", seed_.low >> 33));
    }

    log(LogLevel::debug, "running NVRTC on {}", request_.name);
    ++runs_;
    const bool succeeded = program.compile(flags);
    Run run{{}, program.log(), try_read_file(listing.path()).value_or("")};
    if (succeeded) {
      run.result = {collect(program, type), probes.answers(program)};
    } else if (lists && run.listing.empty() && contains(run.log, "--list")) {
      takes_listing_flag = false;
      return run_nvrtc(given, probes, type);
    }
    return run;
  }

  CodeData collect(const NvrtcProgram& program, CodeType type) const {
    CodeData code{type, request_.name, program.code(type)};
    if (code.bytes.empty()) {
      fail("NVRTC made no {} of {}, which these flags rule out: {}", to_string(type), request_.name,
           join(request_.flags, " "));
    }
    code.contents = read_contents(code.type, code.bytes);
    code.contents.arch = replace_all(request_.flags.front(), "compute_", "sm_").substr(6);
    for (const std::string& expression : request_.name_expressions) {
      code.lowered_names.emplace(expression, program.lowered_name(expression));
    }
    code.log = translation_.restore_log(without_messages(
        program.log(), [](std::string_view message) { return contains(message, "__kiln_"); }));
    code.diagnostics = parse_diagnostics(code.log);
    return code;
  }

  /// Host functions have become declarations, and only a finished cubin fails for calling one.
  void check_host_calls(const CodeData& code) {
    const std::vector<std::string> functions =
        is_plain_ ? std::vector<std::string>{} : translation_.host_functions();
    const bool is_finished =
        code.type == CodeType::cubin && std::ranges::count(request_.flags, "-rdc=true") == 0;
    if (functions.empty() || is_finished) {
      return;
    }
    std::string text = code.bytes;
    if (code.type != CodeType::ptx) {
      NvrtcInput given = input();
      std::erase(given.flags, "-dlto");
      given.flags.front() = replace_all(given.flags.front(), "sm_", "compute_");
      const Run run = run_nvrtc(given, {}, CodeType::ptx);
      text = run.result ? run.result->code.bytes : "";
    }
    for (const std::string& symbol : ptx_imports(text)) {
      if (const std::string function = demangle(symbol).value_or(symbol);
          is_named_among(function, functions)) {
        fail_with(fmt::format("error: Unresolved extern function '{}'\n", function));
      }
    }
  }

  bool names_its_files(const CodeData& code) const {
    return request_.has_line_info ||
           std::ranges::any_of(tracker_.self_naming_files(), [&](const std::string& name) {
             return code.type != CodeType::cubin || contains(code.bytes, name);
           });
  }

  [[noreturn]] void fail_with(std::string_view messages) const {
    std::string readable = demangle_within(translation_.restore_log(messages));
    readable += hints_for(readable, translation_.host_functions());
    throw CompileError{"cannot compile " + request_.name, readable, request_.flags,
                       parse_diagnostics(readable)};
  }

  const CompileRequest& request_;
  Digest seed_;
  Translation translation_;
  Tracker tracker_;
  Probes probes_;
  bool is_plain_ = false;
  int runs_ = 0;
  std::string listing_;
};

}  // namespace

Compilation compile_cpp(const CompileRequest& request, const Roots& roots, const Digest& seed) {
  return Compiler{request, roots, seed}.compile();
}

}  // namespace kiln::detail
