// The cached variant of a fatbin is the variant of each part that is compiled, in their order.

#include "compile/fatbin_task.hpp"

#include <algorithm>

#include "compile/cache_key.hpp"
#include "compile/fatbin_packing.hpp"
#include "compile/flag.hpp"
#include "compile/target.hpp"
#include "toolkit/nvfatbin.hpp"
#include "toolkit/nvrtc.hpp"

namespace kiln::detail {
namespace {

std::vector<Target> targets_of(const Program& program) {
  const ProgramOptions& options = program.options();
  std::vector<Target> targets;
  for (const std::string& arch :
       options.archs.empty() ? std::vector{options.arch} : options.archs) {
    if (arch.empty() && !options.archs.empty()) {
      fail("one of archs is empty; give targets such as sm_90 or compute_80");
    }
    targets.push_back(resolve_target(arch));
  }
  std::ranges::sort(targets);
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
  return targets;
}

/// Adds PTX for the newest target without a suffix, unless PTX was asked for already.
/// PTX for a target with a suffix, such as sm_90a, runs on no later generation.
void add_fallback(std::vector<Target>& targets) {
  const auto plain = std::find_if(targets.rbegin(), targets.rend(),
                                  [](const Target& target) { return target.suffix.empty(); });
  if (plain != targets.rend() && std::ranges::none_of(targets, &Target::is_virtual)) {
    targets.push_back({plain->number, "", true});
  }
}

class FatbinTask final : public Task {
 public:
  FatbinTask(const Program& program, const std::vector<std::string>& name_expressions,
             const DebugPaths& debug_paths)
      : name_{program.options().name} {
    KeyWriter key{"fatbin"};
    key.add(nvfatbin().identity);
    for (const auto& [part, type] : fatbin_parts(program)) {
      key.add(
          parts_.emplace_back(make_task(part, type, name_expressions, debug_paths))->key().hex());
    }
    if (program.source_type() == SourceType::ptx) {
      own_ptx_ = data_of(linker_for_ptx(program).inputs().front());
    }
    key_ = key.digest();
  }

  const std::string& name() const override { return name_; }
  Digest key() const override { return key_; }

  VariantCheck examine(std::string_view variant, CodeData& code) const override {
    ByteReader reader{variant};
    ByteWriter refreshed;
    std::vector<CodeData> images;
    for (const auto& part : parts_) {
      const std::string_view own = reader.get_string();
      VariantCheck checked = part->examine(own, images.emplace_back());
      if (!checked.why_not.empty()) {
        return checked;
      }
      refreshed.put_string(checked.refreshed.empty() ? own : checked.refreshed);
    }
    code = pack(std::move(images));
    return {"", refreshed.bytes() != variant ? refreshed.bytes() : ""};
  }

  TaskResult produce() const override {
    ByteWriter variant;
    bool may_be_kept = true;
    std::vector<CodeData> images;
    for (const auto& part : parts_) {
      TaskResult result = part->produce();
      images.push_back(std::move(result.code));
      variant.put_string(result.variant.value_or(""));
      may_be_kept = may_be_kept && result.variant.has_value();
    }
    return {pack(std::move(images)), may_be_kept ? std::optional{variant.bytes()} : std::nullopt};
  }

 private:
  CodeData pack(std::vector<CodeData> images) const {
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      parts_[index]->finish(images[index]);
    }
    if (own_ptx_) {
      images.push_back(*own_ptx_);
    }
    return pack_fatbin(name_, images);
  }

  std::string name_;
  std::vector<std::shared_ptr<Task>> parts_;
  std::optional<CodeData> own_ptx_;  ///< A PTX program is its own fallback.
  Digest key_;
};

}  // namespace

std::vector<FatbinPart> fatbin_parts(const Program& program) {
  std::vector<Target> targets = targets_of(program);
  ProgramOptions options = program.options();
  options.archs.clear();
  if (program.source_type() == SourceType::cpp) {
    add_fallback(targets);
    // The seed names anonymous namespaces, and a kernel must have one symbol in all images.
    if (nvrtc().version >= CudaVersion{12, 9} &&
        !has_flag(parse_flags(options.extra), Flag::Kind::random_seed)) {
      options.extra.push_back(seed_flag(hash(program.source())).text);
    }
  }
  std::vector<FatbinPart> parts;
  for (const Target& target : targets) {
    options.arch = target.is_virtual ? target.compute() : target.sm();
    parts.push_back({Program{program.source(), program.source_type(), options},
                     target.is_virtual ? CodeType::ptx : CodeType::cubin});
  }
  return parts;
}

std::shared_ptr<Task> make_fatbin_task(const Program& program,
                                       const std::vector<std::string>& name_expressions,
                                       const DebugPaths& debug_paths) {
  return std::make_shared<FatbinTask>(program, name_expressions, debug_paths);
}

}  // namespace kiln::detail
