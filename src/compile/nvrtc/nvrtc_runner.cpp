#include "compile/nvrtc/nvrtc_runner.hpp"

#include <array>
#include <chrono>

#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/nvrtc/nvrtc_log.hpp"
#include "compile/source/depth.hpp"
#include "compile/source/expanded_text.hpp"
#include "compile/source/raw_strings.hpp"
#include "kiln/detail/interrupt.hpp"
#include "support/log.hpp"
#include "support/memory_file.hpp"
#include "support/text.hpp"

namespace kiln::detail {

using Goal = NvrtcJob::Goal;

std::optional<std::string> NvrtcRun::own_code() const {
  const std::optional<ListedFile> top = read_listing(listing, used_precompiled_header);
  return top ? std::optional{precompiled_code + preprocessed_text(*top)} : std::nullopt;
}

NvrtcRunner::NvrtcRunner(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
                         const Digest& seed)
    : request_{request}, roots_{roots}, tree_{tree}, seed_{seed}, tracker_{request, roots, tree} {}

NvrtcRun NvrtcRunner::run(const NvrtcJob& job) {
  check_interrupt();
  const bool may_precompile = job.may_precompile && job.goal == Goal::code;
  const auto header =
      may_precompile ? precompiler_.find({request_, roots_, tree_, job.input}) : std::nullopt;
  const auto start = std::chrono::steady_clock::now();
  std::optional<NvrtcRun> run =
      header ? run_once(job, header->input(job.input), &*header) : std::nullopt;
  while (!run) {
    run = run_once(job, job.input, nullptr);
  }
  if (can_list_) {
    precompiler_.report_time(std::chrono::steady_clock::now() - start);
  }
  return std::move(*run);
}

Flags NvrtcRunner::flags_for(Goal goal, Flags flags) const {
  const bool is_recent = nvrtc().version >= CudaVersion{12, 9};
  if (is_recent && !has_flag(flags, Flag::Kind::random_seed)) {
    flags.push_back(seed_flag(seed_));
  }
  if (goal == Goal::check && is_recent) {
    flags.push_back(Flag::parse("--fdevice-syntax-only"));
  }
  if (goal == Goal::check || goal == Goal::ptx) {
    flags.front() = Flag::parse(replace_all(flags.front().text, "sm_", "compute_"));
    std::erase_if(flags, [](const Flag& flag) { return flag.kind == Flag::Kind::lto; });
  }
  return flags;
}

std::optional<NvrtcRun> NvrtcRunner::run_once(const NvrtcJob& job, const NvrtcInput& input,
                                              const PrecompiledHeader* header) {
  const bool preprocesses = job.goal == Goal::preprocess;
  Flags flags = flags_for(job.goal, input.flags);
  std::optional<MemoryFile> output;
  if (preprocesses) {  // Like the listing's, these flags of the front end are undocumented.
    flags.push_back(Flag::parse("-Xcudafe=--preprocess"));
    flags.push_back(Flag::parse("-Xcudafe=--output=" + output.emplace().path()));
  }
  NvrtcProgram program{input.source + (preprocesses ? name_expression_lines(job.name_expressions)
                                                    : job.probes.source()),
                       request_.name, input.headers};
  if (!preprocesses) {
    for (const auto& expressions : {job.name_expressions, job.probes.name_expressions()}) {
      for (const std::string& expression : expressions) {
        program.add_name_expression(expression);
      }
    }
  }

  constexpr std::array doings{"preprocessing", "checking", "making PTX of", "running NVRTC on"};
  log(LogLevel::debug, "{} {}{}", doings.at(static_cast<std::size_t>(job.goal)), request_.name,
      header != nullptr ? " with a precompiled header" : "");
  std::optional<ListedRun> listed;
  if ((job.is_expanded || !can_list_) && header == nullptr) {
    listed = run_unlisted(program, flags);
  } else if (listed = run_listed(program, std::move(flags)); !listed) {
    can_list_ = false;
    return std::nullopt;
  }
  if (header != nullptr && !header->make_plain(*listed, request_.name)) {
    Precompiler::discard(*header);
    return std::nullopt;
  }

  NvrtcRun run{listed->succeeded, with_host_classes_blamed(listed->log)};
  run.errors = errors_in(run.log);
  run.used_precompiled_header = header != nullptr;
  std::optional<ListedFile> top;
  if (!job.is_expanded) {
    run.listing = std::move(listed->listing);
    top = read_listing(run.listing, header != nullptr);
    run.include_events = tracker_.add_run(input, top ? &*top : nullptr,
                                          header != nullptr ? &header->info.record : nullptr);
    run.precompiled_code = header != nullptr ? header->info.own_code : "";
  }
  if (preprocesses) {
    std::optional<std::string> text = output->read();
    if (!text) {
      run.log =
          "error: ulimit -f leaves no room for the preprocessed program, in which Kiln finds its "
          "host code\n";
      run.errors = errors_in(run.log);
    }
    run.expanded_text = std::move(text).value_or("");
    if (top) {
      run.divergences = find_divergences(*top, request_.name, request_.flags);
      run.expanded_text = with_raw_strings_restored(std::move(run.expanded_text), *top);
    }
    check_depth(run.expanded_text, request_.name);
    run.succeeded = run.errors.empty() && !run.expanded_text.empty();
  } else if (run.succeeded) {
    collect(job, program, run);
  }
  return run;
}

void NvrtcRunner::collect(const NvrtcJob& job, const NvrtcProgram& program, NvrtcRun& run) const {
  run.probed.answers = job.probes.answers(program);
  if (job.goal == Goal::ptx || (job.goal == Goal::code && request_.type != CodeType::ltoir)) {
    run.ptx = program.code(CodeType::ptx);
  }
  if (job.goal != Goal::code) {
    return;
  }
  CodeData& code = run.probed.code = {request_.type, request_.name, program.code(request_.type)};
  if (code.bytes.empty()) {
    fail("NVRTC made no {} of {}, which these flags rule out: {}", to_string(code.type),
         request_.name, join(spell(request_.flags), " "));
  }
  code.contents = read_contents(code.type, code.bytes);
  code.contents.arch = request_.arch();
  if (code.type == CodeType::cubin && code.contents.state_size > 0) {
    // NVRTC makes a variable of every constant, and only the PTX shows which are used.
    code.contents.state_size = ptx_state_size(run.ptx);
  }
  code.made_by = Backend::nvrtc;
  for (std::size_t index = 0; index < job.name_expressions.size(); ++index) {
    code.lowered_names.emplace(request_.name_expressions[index],
                               program.lowered_name(job.name_expressions[index]));
  }
}

}  // namespace kiln::detail
