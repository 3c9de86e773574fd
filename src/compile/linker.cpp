#include "kiln/linker.hpp"

#include <algorithm>
#include <utility>

#include "code/code_format.hpp"
#include "code/demangle.hpp"
#include "code/lookup.hpp"
#include "code/readers.hpp"
#include "compile/cache_key.hpp"
#include "compile/diagnostics.hpp"
#include "compile/flags.hpp"
#include "compile/lazy_handle.hpp"
#include "compile/link_inputs.hpp"
#include "compile/link_job.hpp"
#include "compile/task.hpp"
#include "support/text.hpp"
#include "toolkit/driver.hpp"
#include "toolkit/nvjitlink.hpp"
#include "toolkit/report.hpp"

namespace kiln {

using namespace detail;

struct detail::LinkerState {
  std::vector<ObjectCode> inputs;
  LinkerOptions options;
  LazyHandle handle;
};

namespace {

/// The symbol of a kernel in any of `inputs`. An input that lists no kernels may have any.
std::string lower_kernel_name(const std::vector<ObjectCode>& inputs, const std::string& name) {
  std::string listing;
  bool opaque = false;
  for (const ObjectCode& input : inputs) {
    if (const KernelInfo* const kernel = find_kernel(data_of(input), input.kernels(), name)) {
      return kernel->lowered_name;
    }
    opaque = opaque || input.arch().empty();
    for (const KernelInfo& kernel : input.kernels()) {
      listing += "\n  " + to_string(kernel);
    }
  }
  if (!opaque) {
    fail("kernels_used names {}, but the inputs have {}", name,
         listing.empty() ? "no kernels" : "only:" + listing);
  }
  return name;
}

/// The options, completed from the inputs.
LinkerOptions effective_options(const Linker& linker) {
  LinkerOptions options = linker.options();
  options.arch = arch_for(linker.inputs(), options.arch);
  options.lto = options.lto && may_hold_ltoir(linker.inputs());
  return options;
}

void check_driver_can_link(const LinkerOptions& options) {
  if (!options.lto && options.extra.empty()) {
    return;
  }
  const char* const feature = options.lto ? "LTO needs" : "Extra linker flags need";
  if (options.backend) {
    fail("{} nvJitLink, but the backend option asks for the driver", feature);
  }
  fail_with_versions(fmt::format("{} nvJitLink.", feature),
                     Loaded<NvJitLink>::instance().why_missing());
}

bool shows_version_mismatch(std::string_view log) {
  return contains(log, "Unsupported .version") || contains(log, "newer than") ||
         contains(log, "may need newer version") || contains(log, "UNSUPPORTED_PTX_VERSION") ||
         contains(log, "Incompatible IR") || contains(log, "NVVM_ERROR_IR_VERSION_MISMATCH");
}

/// `culprit` is the input that was being read, which ptxas does not name.
[[noreturn]] void fail_to_link(const Linker& linker, CodeType type, std::string_view messages,
                               const std::string& culprit = "an input") {
  std::string log = replace_all(demangle_within(messages), "application ptx input", culprit);
  const std::string summary = "cannot link " + linker.options().name;
  std::string mismatches;
  for (const ObjectCode& input : linker.inputs()) {
    const std::string mismatch = why_not_linkable(input, effective_options(linker).arch);
    mismatches += mismatch.empty() ? "" : "error: " + mismatch + "\n";
  }
  log.insert(0, mismatches);
  if (mismatches.empty() && shows_version_mismatch(log)) {
    fail_with_versions(
        fmt::format("{}:\n{}", summary, trim(log)),
        "An input comes from a CUDA that the linker does not know. Set CUDA_HOME to a toolkit of "
        "the same major version that is at least as new, or compile that input again.");
  }
  throw LinkError{summary, log, linker.flags(type), parse_diagnostics(log)};
}

/// Throws if two inputs define one symbol. nvJitLink would print that to the process's stderr, and
/// then fail with another error or not at all.
void check_definitions(const Linker& linker, CodeType type) {
  std::map<std::string, const ObjectCode*> definers;
  for (const ObjectCode& input : linker.inputs()) {
    if (linker.inputs().size() == 1 ||
        (input.type() != CodeType::cubin && input.type() != CodeType::ptx)) {
      continue;
    }
    const std::string& bytes = data_of(input).bytes;
    for (const std::string& symbol :
         input.type() == CodeType::ptx ? ptx_definitions(bytes) : cubin_definitions(bytes)) {
      if (const auto [first, fresh] = definers.emplace(symbol, &input); !fresh) {
        fail_to_link(linker, type,
                     fmt::format("error: '{}' is defined in '{}' and again in '{}'", symbol,
                                 first->second->name(), input.name()));
      }
    }
  }
}

bool has_device_runtime(const Linker& linker) {
  return std::ranges::any_of(linker.inputs(), [](const ObjectCode& input) {
    return input.type() == CodeType::library &&
           contains(data_of(input).bytes, "cuda_device_runtime");
  });
}

std::shared_ptr<LinkJob> start(const Linker& linker, CodeType type) {
  const std::vector<std::string> flags = linker.flags(type);
  const bool by_driver = linker.backend() == Backend::driver;
  if (by_driver) {
    check_driver_can_link(effective_options(linker));
  }
  check_definitions(linker, type);
  auto job = by_driver ? start_driver_link(effective_options(linker)) : start_nvjitlink(flags);
  std::vector<ObjectCode> inputs = linker.inputs();
  if (std::ranges::any_of(inputs, needs_device_runtime) && !has_device_runtime(linker)) {
    inputs.push_back(device_runtime());
  }
  for (const ObjectCode& input : inputs) {
    if (!job->add(input)) {
      fail_to_link(linker, type, job->log(), input.name());
    }
  }
  return job;
}

CodeData link_once(const Linker& linker, CodeType type) {
  const auto job = start(linker, type);
  auto bytes = job->complete(type);
  if (!bytes) {
    fail_to_link(linker, type, job->log());
  }
  CodeData linked{type, linker.options().name, std::move(*bytes)};
  linked.contents = read_contents(type, linked.bytes);
  std::erase_if(linked.contents.kernels, is_of_device_runtime);
  linked.made_by = linker.backend();
  linked.log = demangle_within(job->log());
  linked.diagnostics = parse_diagnostics(linked.log);
  return linked;
}

/// Only a linker can see whether a container holds LTO-IR, and whether that or LTO-IR calls the
/// device runtime. So its errors may change the link, once in each way.
CodeData run_link(Linker linker, CodeType type) {
  for (bool may_switch_lto = type == CodeType::cubin;;) {
    try {
      return link_once(linker, type);
    } catch (const LinkError& error) {
      std::vector<ObjectCode> inputs = linker.inputs();
      LinkerOptions options = linker.options();
      if (lacks_device_runtime(error.log()) && !has_device_runtime(linker)) {
        inputs.push_back(device_runtime());
      } else if (needs_lto_switched(error.log(), options.lto) &&
                 std::exchange(may_switch_lto, false)) {
        options.lto = !options.lto;
      } else {
        throw;
      }
      linker = Linker{std::move(inputs), std::move(options)};
    }
  }
}

Digest key_of(const Linker& linker, CodeType type) {
  KeyWriter key{"link"};
  key.add_all(linker.flags(type));
  if (linker.backend() == Backend::driver) {
    check_driver_can_link(effective_options(linker));
    key.add(driver().identity);
  } else {
    key.add(nvjitlink().identity);
  }
  for (const ObjectCode& input : linker.inputs()) {
    key.add(to_string(input.type())).add_large(data_of(input).bytes);
  }
  return key.digest();
}

/// Copies signatures and lowered names from the inputs, as a cubin shows only its parameters'
/// sizes.
void carry_over(const std::vector<ObjectCode>& inputs, CodeData& linked) {
  std::vector<KernelInfo>& kernels = linked.contents.kernels;
  for (const ObjectCode& input : inputs) {
    for (const KernelInfo& known : input.kernels()) {
      const auto kernel = std::ranges::find(kernels, known.lowered_name, &KernelInfo::lowered_name);
      if (kernel != kernels.end()) {
        kernel->signature = known.signature;
      }
    }
    for (const auto& [expression, symbol] : data_of(input).lowered_names) {
      if (std::ranges::count(kernels, symbol, &KernelInfo::lowered_name) > 0 ||
          std::ranges::count(linked.contents.variables, symbol) > 0) {
        linked.lowered_names.emplace(expression, symbol);
      }
    }
  }
}

// A log names the inputs, so a result that has one serves only inputs of the same names.
class LinkTask final : public Task {
 public:
  LinkTask(Linker linker, CodeType type, bool is_compile)
      : linker_{std::move(linker)}, type_{type}, is_compile_{is_compile} {}

  const std::string& name() const override { return linker_.options().name; }
  Digest key() const override { return key_of(linker_, type_); }

  VariantCheck examine(std::string_view variant, CodeData& code) const override {
    ByteReader reader{variant};
    const bool same_names = reader.get<Digest>() == input_names();
    code = decode_code(reader.get_string());
    return {same_names || code.log.empty() ? "" : "its warnings name other inputs"};
  }

  TaskResult produce() const override {
    try {
      const CodeData linked = run_link(linker_, type_);
      return {linked, ByteWriter{}.put(input_names()).put_string(encode_code(linked)).bytes()};
    } catch (const LinkError& error) {
      if (!is_compile_) {
        throw;
      }
      throw CompileError{"cannot compile " + name(), error.log(), error.options(),
                         error.diagnostics()};
    }
  }

  void finish(CodeData& code) const override {
    code.name = name();
    carry_over(linker_.inputs(), code);
  }

 private:
  Digest input_names() const {
    KeyWriter names{"names"};
    for (const ObjectCode& input : linker_.inputs()) {
      names.add(input.name());
    }
    return names.digest();
  }

  Linker linker_;
  CodeType type_;
  bool is_compile_;
};

}  // namespace

std::shared_ptr<Task> detail::make_task(const Linker& linker, CodeType type, bool is_compile) {
  return std::make_shared<LinkTask>(linker, type, is_compile);
}

Linker::Linker(std::vector<ObjectCode> inputs, LinkerOptions options)
    : state_{std::make_shared<LinkerState>()} {
  if (inputs.empty()) {
    fail("a Linker needs at least one input");
  }
  if (options.backend == Backend::nvrtc || options.backend == Backend::nvcc) {
    fail("{} cannot link; the backend option takes nvjitlink or driver",
         options.backend == Backend::nvrtc ? "NVRTC" : "nvcc");
  }
  if (options.name.empty()) {
    options.name = inputs.front().name();
  }
  options.lto = options.lto || std::ranges::count(inputs, CodeType::ltoir, &ObjectCode::type) > 0;
  state_->inputs = std::move(inputs);
  state_->options = std::move(options);
}

ObjectCode Linker::link(CodeType type) const {
  const auto code = obtain(*make_task(*this, type), *tiers_of(options().cache));
  return code ? *code : link_in_worker(*this, type);
}

Backend Linker::backend() const {
  if (options().backend) {
    return *options().backend;
  }
  return Loaded<NvJitLink>::instance().find() != nullptr ? Backend::nvjitlink : Backend::driver;
}

NativeHandle Linker::handle() const {
  return state_->handle.get(
      [this] { return make_handle(backend(), start(*this, CodeType::cubin)); });
}

std::vector<std::string> Linker::flags(CodeType type) const {
  LinkerOptions lowered = effective_options(*this);
  for (std::string& name : lowered.kernels_used) {
    name = lower_kernel_name(inputs(), name);
  }
  return nvjitlink_flags(lowered, type);
}

const std::vector<ObjectCode>& Linker::inputs() const noexcept { return state_->inputs; }

const LinkerOptions& Linker::options() const noexcept { return state_->options; }

}  // namespace kiln
