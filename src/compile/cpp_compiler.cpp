#include "compile/cpp_compiler.hpp"

#include <algorithm>
#include <chrono>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "compile/precompiled/precompiler.hpp"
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

/// One run of NVRTC.
struct Run {
  std::optional<Probed> result;
  std::string log;
  std::string listing;
  std::vector<Sighting> sightings{};
  std::string precompiled_code{};  ///< The program's own, which the listing then lacks.
};

/// A compile with a precompiled header has failed, and must be repeated without.
struct Unconfirmed : std::exception {};

class Compiler {
 public:
  Compiler(const CompileRequest& request, const Roots& roots, const Digest& seed, bool precompiles)
      : request_{request},
        roots_{roots},
        seed_{seed},
        translation_{request, roots},
        tracker_{request, roots, translation_.tree()},
        precompiles_{precompiles} {}

  Compilation compile() {
    Declarations declarations = scan_program(translation_.tree());
    probes_.add(declarations);
    for (const std::string& expression : request_.name_expressions) {
      probes_.add(expression);
    }

    Probed probed = run_to_success();
    if (!is_complete(probed, declarations)) {
      if (!listing_.empty()) {
        declarations = scan_preprocessed(precompiled_code_ + preprocessed_text(listing_));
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
    if (!first.result && has_precompiled_) {
      throw Unconfirmed{};
    }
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
    precompiled_code_ = std::move(first.precompiled_code);
    return std::move(*first.result);
  }

  /// Goes on without any probe that fails, so that an error is always the program's own.
  Run run_until_stuck() {
    NvrtcInput given = input();
    while (true) {
      Run run = run_tracked(given);
      if (!is_plain_ && (!run.sightings.empty() || !run.result)) {
        translation_.discover(run.sightings);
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

  Run run_tracked(const NvrtcInput& given) {
    const auto header = precompiles_ && !is_plain_
                            ? precompiler_.find({request_, roots_, translation_.tree(), given})
                            : std::nullopt;
    const NvrtcInput rearranged = header ? header->input(given) : NvrtcInput{};
    const NvrtcInput& actual = header ? rearranged : given;
    const auto start = std::chrono::steady_clock::now();
    std::optional<Run> run = run_nvrtc(actual, probes_, request_.type, header ? &*header : nullptr);
    if (!run) {
      precompiles_ = false;
      return run_tracked(given);
    }
    precompiler_.count(std::chrono::steady_clock::now() - start);
    run->sightings =
        tracker_.add_run(actual, run->listing, header ? &header->info.record : nullptr);
    if (header) {
      has_precompiled_ = true;
      run->precompiled_code = header->info.own_code;
    }
    return std::move(*run);
  }

  /// Nothing if `header` proved unfit.
  std::optional<Run> run_nvrtc(const NvrtcInput& given, const Probes& probes, CodeType type,
                               const PrecompiledHeader* header = nullptr) {
    NvrtcProgram program{given.source + probes.source(), request_.name, given.headers};
    for (const auto& expressions : {request_.name_expressions, probes.name_expressions()}) {
      for (const std::string& expression : expressions) {
        program.add_name_expression(expression);
      }
    }
    std::vector<std::string> flags = given.flags;
    const auto is_seed = [](const std::string& flag) { return contains(flag, "-frandom-seed"); };
    if (nvrtc().version >= CudaVersion{12, 9} && std::ranges::none_of(flags, is_seed)) {
      flags.push_back(fmt::format("-frandom-seed={}", seed_.low >> 33));
    }

    log(LogLevel::debug, "running NVRTC on {}{}", request_.name,
        header != nullptr ? " with a precompiled header" : "");
    ++runs_;
    std::optional<ListedRun> listed = run_listed(program, std::move(flags));
    if (!listed) {
      return run_nvrtc(given, probes, type, header);
    }
    if (header != nullptr && !header->complete(*listed, request_.name)) {
      Precompiler::discard(*header);
      return std::nullopt;
    }
    Run run{{}, std::move(listed->log), std::move(listed->listing)};
    if (listed->succeeded) {
      run.result = {collect(program, run.log, type), probes.answers(program)};
    }
    return run;
  }

  CodeData collect(const NvrtcProgram& program, std::string_view messages, CodeType type) const {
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
        messages, [](std::string_view message) { return contains(message, "__kiln_"); }));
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
      const std::optional<Run> run = run_nvrtc(given, {}, CodeType::ptx);
      text = run && run->result ? run->result->code.bytes : "";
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
  const Roots& roots_;
  Digest seed_;
  Translation translation_;
  Tracker tracker_;
  Probes probes_;
  Precompiler precompiler_;
  bool precompiles_;
  bool has_precompiled_ = false;
  bool is_plain_ = false;
  int runs_ = 0;
  std::string listing_;
  std::string precompiled_code_;
};

}  // namespace

Compilation compile_cpp(const CompileRequest& request, const Roots& roots, const Digest& seed) {
  try {
    return Compiler{request, roots, seed, true}.compile();
  } catch (const Unconfirmed&) {
    return Compiler{request, roots, seed, false}.compile();
  }
}

}  // namespace kiln::detail
