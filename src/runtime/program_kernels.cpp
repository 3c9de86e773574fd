// `Program::kernel`, which compiles and loads a kernel on first use, and caches it by name.

#include <algorithm>
#include <array>
#include <atomic>
#include <forward_list>
#include <map>

#include "code/lookup.hpp"
#include "compile/program_state.hpp"
#include "kiln/module.hpp"
#include "support/immortal.hpp"
#include "support/text.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

namespace {

/// The target's part of the cache key: the current device if the devices differ, and otherwise 0.
int current_target(const Program& program) {
  const bool devices_differ = once([] {
    for (int device = 1; device < device_count(); ++device) {
      if (device_arch(device) != device_arch(0)) {
        return true;
      }
    }
    return false;
  });
  return devices_differ && program.options().arch.empty() ? current_device() : 0;
}

CodeType type_to_load(const Program& program) {
  const ProgramOptions& options = program.options();
  return !options.archs.empty()                 ? CodeType::fatbin
         : options.arch.starts_with("compute_") ? CodeType::ptx
                                                : CodeType::cubin;
}

Kernel compile_by_expression(const Program& program, std::string_view name) {
  return shared_module(program.compile(type_to_load(program), {std::string{name}})).kernel(name);
}

}  // namespace

/// A hash table that only grows, so that a look-up takes no lock and writes nothing.
class detail::ProgramKernels {
 public:
  Kernel get(const Program& program, std::string_view name) {
    const int target = current_target(program);
    std::atomic<const Entry*>& bucket =
        buckets_[std::hash<std::string_view>{}(name) % buckets_.size()];
    if (const Entry* const known = find(bucket, name, target)) {
      return known->kernel;
    }
    Kernel kernel = compile(program, name, target);
    const std::scoped_lock lock{mutex_};
    if (const Entry* const raced = find(bucket, name, target)) {
      return raced->kernel;
    }
    bucket = &entries_.emplace_front(Entry{std::string{name}, target, kernel, bucket});
    return kernel;
  }

 private:
  struct Entry {
    std::string name;
    int target;
    Kernel kernel;
    const Entry* next;
  };

  static const Entry* find(const Entry* entry, std::string_view name, int target) {
    while (entry != nullptr && (entry->name != name || entry->target != target)) {
      entry = entry->next;
    }
    return entry;
  }

  /// All kernels that are no templates come from one compile, and so share their variables.
  [[gnu::noinline]] Kernel compile(const Program& program, std::string_view name, int target) {
    const bool is_overload = trim(name).ends_with(')');
    if (contains(name, "<") && !is_overload) {
      return compile_by_expression(program, name);
    }
    const Module module = plain_module(program, target);
    const ObjectCode& code = module.code();
    if (!is_overload && find_kernel(data_of(code), code.kernels(), name) == nullptr) {
      try {
        return compile_by_expression(program, name);  // As through a using-declaration.
      } catch (const CompileError&) {  // NOLINT(bugprone-empty-catch): the next error says more.
      }
    }
    return module.kernel(name);
  }

  Module plain_module(const Program& program, int target) {
    if (const std::scoped_lock lock{mutex_}; plain_.contains(target)) {
      return plain_.at(target);
    }
    const Module module = shared_module(program.compile(type_to_load(program)));
    const std::scoped_lock lock{mutex_};
    return plain_.try_emplace(target, module).first->second;
  }

  std::array<std::atomic<const Entry*>, 64> buckets_{};
  Mutex mutex_;
  std::forward_list<Entry> entries_;
  std::map<int, Module> plain_;  ///< By target.
};

Kernel Program::kernel(std::string_view name) const {
  ProgramKernels* kernels = state_->kernels;
  if (kernels == nullptr) {  // `std::call_once` would make a system call for each new program.
    auto made = std::make_shared<ProgramKernels>();
    if (state_->kernels.compare_exchange_strong(kernels, made.get())) {
      kernels = made.get();
      state_->kernels_owner = std::move(made);
    }
  }
  return kernels->get(*this, name);
}

}  // namespace kiln
