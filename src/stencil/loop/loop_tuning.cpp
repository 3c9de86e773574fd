#include <algorithm>

#include "kiln/module.hpp"
#include "stencil/loop/emit_pass.hpp"
#include "stencil/loop/loop.hpp"
#include "stencil/loop/planner.hpp"
#include "tune/search.hpp"
#include "tune/winners.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_pass_plans = 48;

/// The likeliest passes, and every plan that needs none.
std::vector<Variant> variants_of(const std::vector<LoopPlan>& ranked) {
  std::vector<Variant> variants;
  for (const LoopPlan& plan : ranked) {
    if (variants.size() < max_pass_plans || !uses_passes(plan)) {
      variants.push_back(to_variant(plan));
    }
  }
  return variants;
}

}  // namespace

std::string Loop::problem() const {
  ByteWriter writer;
  put_flag(writer.put_string(stencil_.text), stencil_.options.fast_math);
  put_flag(writer, bound_.plan().width > 1);
  put_flag(writer, arrays_.can_fuse());
  for (const auto& [state, value] : feed_) {
    writer.put_string(state).put_string(value);
  }
  for (const AnyArrayView& array : bound_.binding().fields) {
    writer.put_size(array.element().size);
  }
  const Box& box = bound_.binding().box;
  for (const std::size_t axis : std::span{bound_.plan().axes}.first(stencil_.analysis.rank)) {
    writer.put_size(axis).put(stencil_.boundaries[axis].low).put(stencil_.boundaries[axis].high);
    writer.put(size_class(static_cast<std::uint64_t>(box.end[axis] - box.begin[axis])));
    writer.put(
        size_class(static_cast<std::uint64_t>(arrays_.all()[bound_.binding().lead].shape()[axis])));
  }
  return writer.bytes();
}

std::vector<Trial> Loop::tune(StreamRef stream, TuneOptions options) {
  const Device device = stream.device();
  const LoopPlan before = plan(device);
  settle(stream);
  const WinnerFile file{options.directory, device, problem()};
  const auto stored = options.retune ? std::nullopt : file.load();
  if (const auto tuned = stored ? to_plan(stored->variant) : std::nullopt;
      tuned && obstacle_to(*tuned, device).empty()) {
    adopt(*tuned);
    return {};
  }

  for (const Symbol* field : stencil_.analysis.all(Symbol::Role::field)) {
    const bool is_source =
        std::ranges::count(roles_.chains, field->slot, &Roles::Chain::source) > 0;
    if (feed_.contains(field->name) || (!field->written.empty() && !is_source)) {
      options.in_place.push_back(arrays_.all()[field->slot]);
    }
  }
  const auto job_of = [&](const Variant& variant) -> std::optional<Job> {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    return uses_passes(candidate) ? std::optional<Job>{stencil_.program(
                                        emit_pass(PassShape{fusion_, candidate}), device)}
                                  : std::nullopt;
  };
  // Each count brings a chain of two or three arrays home without a copy.
  const bool is_small = arrays_.all()[bound_.binding().lead].size() < std::size_t{1} << 22;
  const auto load = [&](const Variant& variant, const std::optional<ObjectCode>& code) {
    const LoopPlan candidate = to_plan(variant).value_or(LoopPlan{});
    adopt(candidate, code ? std::optional{Module{*code}.kernel("pass")} : std::nullopt);
    const int steps = code ? candidate.depth * (is_small ? 16 : 2) : is_small ? 192 : 6;
    const bool has_last_sweep = code && (roles_.has_outputs || !bound_.binding().results.empty());
    return Runnable{[=, this] {
                      has_last_sweep ? void(run_passes(stream, steps)) : advance(stream, steps);
                      settle(stream);
                      note_use(stream, true);
                    },
                    static_cast<double>(steps)};
  };
  try {
    std::vector<Trial> trials =
        search(stream, {variants_of(rank_plans(fusion_, device, arrays_.can_fuse())), job_of, load},
               options, stencil_.options.name);
    file.store({trials.front().variant, trials.front().time.value_or(Milliseconds{})});
    adopt(to_plan(trials.front().variant).value_or(before));
    return trials;
  } catch (...) {
    adopt(before);
    throw;
  }
}

}  // namespace kiln::detail
