#include "compile/nvcc/nvcc_session.hpp"

#include <algorithm>

#include "compile/diagnostics.hpp"
#include "support/environment.hpp"
#include "support/limits.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "toolkit/nvcc.hpp"

namespace kiln::detail {
namespace {

/// Device code may call `constexpr` host functions and host code may define device lambdas, as
/// many libraries expect. Their macros stay undefined unless the user asks for these flags.
struct Extension {
  std::string_view flag;
  std::string_view macro;
};
constexpr Extension extensions[] = {{"relaxed-constexpr", "-D__CUDACC_RELAXED_CONSTEXPR__"},
                                    {"extended-lambda", "-D__CUDACC_EXTENDED_LAMBDA__"}};

bool asks_for(const Flags& flags, const Extension& extension) {
  return std::ranges::any_of(flags, [&](const Flag& flag) {
    return flag.kind == Flag::Kind::other && flag.text.ends_with(extension.flag);
  });
}

void check_is_plain(const Flag& flag) {
  const auto is_plain = [](char c) {
    return (is_word(c) && c != '$') || contains("-=,.+:/ ", std::string_view{&c, 1});
  };
  if (!std::ranges::all_of(flag.text, is_plain)) {
    fail("nvcc would give the flag {} to a shell; use letters, digits and -=,.+:/ alone",
         flag.text);
  }
}

/// Splits a command as nvcc prints it, where only quotation marks and backslashes are special.
std::vector<std::string> split_command(std::string_view line) {
  std::vector<std::string> words(1);
  for (bool is_quoted = false; !line.empty();) {
    if (consume(line, "\"")) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && consume(line, " ")) {
      words.emplace_back();
    } else {
      consume(line, "\\");
      words.back() += line.substr(0, 1);
      line.remove_prefix(line.empty() ? 0 : 1);
    }
  }
  std::erase(words, "");
  return words;
}

[[noreturn]] void fail_for_file_size() {
  fail<ToolkitError>("nvcc needs larger files than ulimit -f allows.");
}

}  // namespace

std::chrono::milliseconds nvcc_time_limit() {
  const std::string text = environment("KILN_NVCC_TIME_LIMIT").value_or("600");
  const int seconds = parse_integer<int>(text).value_or(0);
  if (seconds < 1) {
    fail("KILN_NVCC_TIME_LIMIT is \"{}\", not a whole number of seconds from 1 on", text);
  }
  return std::chrono::seconds{seconds};
}

bool is_for_preprocessor(const Flag& flag) {
  using enum Flag::Kind;
  return flag.kind == define || flag.kind == undefine || flag.kind == include_path ||
         flag.kind == system_include_path || flag.kind == pre_include;
}

Flags nvcc_flags(const Flags& flags, CodeType type) {
  using enum Flag::Kind;
  Flags result{Flag::parse(fmt::format("-{}", to_string(type)))};
  for (const Flag& flag : flags) {
    if (flag.kind == default_device || flag.kind == no_source_include) {
      fail("nvcc has nothing like NVRTC's flag {}", flag.text);
    }
    if (flag.kind != nvrtc_setting && flag.kind != int128 && flag.kind != precompiled_header) {
      result.push_back(flag);
    }
    if (!is_for_preprocessor(flag) && flag.kind != precompiled_header) {
      check_is_plain(flag);
    }
  }
  if (type == CodeType::ltoir) {  // For a virtual target, nvcc would write PTX in its place.
    result.at(1) = Flag::parse(replace_all(result.at(1).text, "compute_", "sm_"));
  }
  for (const Extension& extension : extensions) {
    if (!asks_for(flags, extension)) {
      result.push_back(Flag::parse(fmt::format("--expt-{}", extension.flag)));
    }
  }
  return result;
}

NvccSession::NvccSession(const CompileRequest& request)
    : request_{request}, time_limit_{nvcc_time_limit()} {
  if (file_size_limit() < std::uint64_t{1} << 20) {
    fail_for_file_size();
  }
}

void NvccSession::write(const fs::path& name, std::string_view text) const {
  std::error_code ignored;
  fs::create_directories((folder() / name).parent_path(), ignored);
  publish_file(folder() / name, text);
}

CommandResult NvccSession::run(Command command) const {
  log(LogLevel::debug, "running {}", join(command.arguments, " "));
  command.variables.emplace("LC_ALL", "C");
  auto result = run_command(command, start_ + time_limit_);
  if (!result) {
    fail<TimeLimitError>("nvcc took more than {} s for {}; KILN_NVCC_TIME_LIMIT sets that limit",
                         time_limit_.count() / 1000, request_.name);
  }
  if (result->status != 0 && contains(result->output, "File too large")) {
    fail_for_file_size();
  }
  return std::move(*result);
}

CommandResult NvccSession::run_nvcc(const Flags& flags, CodeType type,
                                    std::vector<std::string> rest) const {
  Command command{{nvcc().path}, folder()};
  for (const Flag& flag : nvcc_flags(flags, type)) {
    if (!is_for_preprocessor(flag)) {
      command.arguments.push_back(flag.text);
    }
  }
  std::ranges::move(rest, std::back_inserter(command.arguments));
  command.variables.emplace("TMPDIR", ".");
  return run(std::move(command));
}

std::vector<std::string> NvccSession::preprocessor_command() const {
  write("empty.cu", "");
  const CommandResult plan = run_nvcc(request_.flags, request_.type, {"--dryrun", "empty.cu"});
  for (std::string_view lines = plan.output; plan.status == 0 && !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (!consume(line, "#$ ") || !contains(line, " -D__CUDA_ARCH__=") || !contains(line, " -E ")) {
      continue;
    }
    std::vector<std::string> words = split_command(line);
    words.erase(std::ranges::find(words, "empty.cu"), words.end());
    if (const auto runtime = std::ranges::find(words, "cuda_runtime.h"); runtime != words.end()) {
      words.erase(runtime - 1, runtime + 1);
    }
    for (const Extension& extension : extensions) {
      std::erase(words, asks_for(request_.flags, extension) ? "" : extension.macro);
    }
    return words;
  }
  if (contains(plan.output, "host compiler")) {
    fail<ToolkitError>(
        "nvcc cannot use its host compiler. Install g++, or set NVCC_CCBIN to one.\n{}",
        trim(plan.output));
  }
  throw CompileError{"nvcc refuses its options", plan.output,
                     spell(nvcc_flags(request_.flags, request_.type)),
                     parse_diagnostics(plan.output)};
}

NvccSession::Output NvccSession::compile(std::string_view preprocessed, const Flags& flags,
                                         CodeType type) const {
  write("program.cup", preprocessed);
  const CommandResult result = run_nvcc(flags, type, {"program.cup", "-o", "code"});
  Output output{{}, replace_all(result.output, "\"program.cup\"", "\"" + request_.name + "\"")};
  if (result.status == 0) {
    output.code = read_file(folder() / "code");
  } else if (trim(output.log).empty()) {
    output.log = fmt::format("error: nvcc ended with status {}\n", result.status);
  }
  return output;
}

}  // namespace kiln::detail
