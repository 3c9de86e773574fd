#include "compile/flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compile/flag.hpp"
#include "compile/target.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"
#include "toolkit/cuda_headers.hpp"
#include "toolkit/nvjitlink.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/report.hpp"

namespace kiln::detail {
namespace {

using Texts = std::vector<std::string>;

void add_if(Texts& flags, bool wanted, std::string flag) {
  if (wanted) {
    flags.push_back(std::move(flag));
  }
}

void check_registers(int count) {
  if (count < 0 || count > 255) {
    fail("max_registers is {}, but must be 1 to 255, or 0 for no limit", count);
  }
}

void check_define(std::string_view define) {
  std::string_view rest = define;
  const std::string_view name = take_word(rest);
  if (name.empty() || is_digit(name.front()) || contains(define, "\n") ||
      !(rest.empty() || rest.front() == '=' || rest.front() == '(')) {
    fail("the define \"{}\" is not NAME or NAME=VALUE on one line", define);
  }
}

void check_supported(const Target& target) {
  const std::vector<int>& known = nvrtc().architectures;
  if (std::ranges::find(known, target.number) == known.end()) {
    fail_with_versions(fmt::format("NVRTC cannot compile for {}, only for sm_{}.", target.sm(),
                                   fmt::join(known, ", sm_")),
                       "Choose one of those, or set CUDA_HOME to a toolkit that knows this GPU.");
  }
}

std::string nvrtc_target(const ProgramOptions& options, CodeType type) {
  if (type != CodeType::cubin && type != CodeType::ptx && type != CodeType::ltoir) {
    fail("C++ compiles to cubin, ptx, ltoir or fatbin, not {}", to_string(type));
  }
  if (has_flag(parse_flags(options.extra), Flag::Kind::target)) {
    fail("give the target as the arch option, not among the extra flags");
  }
  const Target target = resolve_target(options.arch);
  check_supported(target);
  if (type == CodeType::cubin) {
    require_real(target);
  }
  // A virtual target spares NVRTC from making machine code that no one asked for.
  return type == CodeType::cubin ? target.sm() : target.compute();
}

}  // namespace

Texts nvrtc_flags(const ProgramOptions& options, CodeType type) {
  const int standard = options.standard;
  if (standard != 11 && standard != 14 && standard != 17 && standard != 20 && standard != 23) {
    fail("standard is {}, but must be 11, 14, 17, 20 or 23", standard);
  }
  if (standard > nvrtc().newest_standard) {
    fail("standard is 23, but NVRTC {} takes at most 20; C++23 needs CUDA 13.3",
         nvrtc().version.text());
  }
  check_registers(options.max_registers);
  const CudaVersion version = nvrtc().version;
  const Flags extra = parse_flags(options.extra);

  Texts flags{"-arch=" + nvrtc_target(options, type)};
  add_if(flags, !has_flag(extra, Flag::Kind::standard), fmt::format("-std=c++{}", standard));
  add_if(flags, type == CodeType::ltoir, "-dlto");
  add_if(flags, type == CodeType::ltoir || options.relocatable, "-rdc=true");
  add_if(flags, options.fast_math, "-use_fast_math");
  add_if(flags, options.line_info && !options.debug, "-lineinfo");
  add_if(flags, options.debug, "-G");
  add_if(flags, options.max_registers > 0, fmt::format("-maxrregcount={}", options.max_registers));
  // NVRTC calls cuInit unless told --no-cache, which breaks a later fork.
  add_if(flags, version >= CudaVersion{12, 9}, "--no-cache");
  // It would otherwise change the whole process's stack limit during each compile.
  const auto sets_stack_limit = [](const Flag& flag) {
    return flag.kind == Flag::Kind::nvrtc_setting && contains(flag.text, "modify-stack-limit");
  };
  add_if(flags, version >= CudaVersion{12, 4} && std::ranges::none_of(extra, sets_stack_limit),
         "--modify-stack-limit=false");
  for (const std::string& define : options.defines) {
    check_define(define);
    flags.push_back("-D" + define);
  }
  for (const std::filesystem::path& folder : options.include_paths) {
    flags.push_back("-I" + (folder.empty() ? "." : folder.native()));
  }
  flags.insert(flags.end(), options.extra.begin(), options.extra.end());
  for (const std::filesystem::path& folder : toolkit_include_paths()) {
    flags.push_back("-I" + folder.native());
  }
  return flags;
}

Texts nvjitlink_flags(const LinkerOptions& options, CodeType type) {
  if (type != CodeType::cubin && type != CodeType::ptx) {
    fail("a link gives cubin or ptx, not {}", to_string(type));
  }
  if (type == CodeType::ptx && !options.lto) {
    fail("only LTO can link to ptx; compile the inputs to ltoir, or ask for a cubin");
  }
  check_registers(options.max_registers);
  const Target target = resolve_target(options.arch);
  if (type == CodeType::cubin) {
    require_real(target);
  }

  const NvJitLink* const linker = Loaded<NvJitLink>::instance().find();
  Texts flags{"-arch=" + target.sm()};
  // Its own cache calls cuInit, which breaks a later fork.
  add_if(flags, linker != nullptr && linker->version >= CudaVersion{12, 9}, "-no-cache");
  add_if(flags, options.lto, "-lto");
  add_if(flags, type == CodeType::ptx, "-ptx");
  add_if(flags, options.line_info && !options.debug, "-lineinfo");
  add_if(flags, options.debug, "-g");
  add_if(flags, options.max_registers > 0, fmt::format("-maxrregcount={}", options.max_registers));
  if (options.lto) {
    for (const char* flag : {"-ftz=1", "-prec-div=0", "-prec-sqrt=0", "-fma=1"}) {
      add_if(flags, options.fast_math, flag);
    }
    // These only save time, and nvJitLink 12.1 crashes on them.
    const bool can_drop = linker != nullptr && linker->version >= CudaVersion{12, 4};
    for (const std::string& kernel : options.kernels_used) {
      add_if(flags, can_drop, "-kernels-used=" + kernel);
    }
    add_if(flags, can_drop && options.drop_unused_variables, "-optimize-unused-variables");
  }
  flags.insert(flags.end(), options.extra.begin(), options.extra.end());
  return flags;
}

}  // namespace kiln::detail
