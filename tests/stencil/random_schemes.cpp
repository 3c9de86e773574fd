// Seeded random programs with stages and functions, against the interpreter, which takes each
// statement over the whole grid. Like sweeps.cpp, these run on the GPU and in the emulation of it.

#include <map>
#include <numeric>

#include "stencil/front/lower.hpp"
#include "stencil/ir/interpreter.hpp"
#include "stencil/scheme_writer.hpp"
#include "stencil/sweep.hpp"
#include "stencil/transform/assign_types.hpp"

namespace kiln::test {
namespace {

using detail::ir::HostField;
using enum LoopMethod;

template <class Real>
class SchemeTrial {
 public:
  SchemeTrial(StreamRef stream, unsigned seed)
      : stream_{stream},
        random_{seed},
        rank_{1 + ((seed + (seed / 6)) % 3)},
        can_march_{seed % 4 != 3} {
    SchemeWriter writer{random_, rank_, rank_ == 3 ? 1 : 1 + static_cast<int>(pick(3) / 2)};
    text_ = writer.write();
    choose_rules(writer.temporaries);
    choose_shape();
    for (const char* name : {"a", "b", "u", "next", "k"}) {
      // The emulator knows one source for a loop, so there the arrays that it swaps must be alike.
      const bool is_alike = can_march_ || (is_emulated() && name == std::string_view{"next"});
      arrangement_ = is_alike && !first_.empty() ? arrangement_ : random_arrangement();
      first_.try_emplace(name, shape_, arrangement_).first->second.generate([&] {
        return std::uniform_real_distribution{-1.0, 1.0}(random_);
      });
    }
    mask_ = {shape_, arrangement_};
    mask_.generate([&] { return pick(2); });
  }

  /// The emulator has time for a few of the plans, and each seed has others.
  void check() {
    SCOPED_TRACE(fmt::format("{}\n{}", text_, description_));
    const Stencil stencil{text_, options_};
    const BindOptions boxed{.box = choose_box(stencil)};
    std::vector<std::function<bool()>> plans{
        [&] { return check_run(stencil, boxed); },
        [&] { return check_run(stencil, with_placements(stencil, boxed, Placement::recomputed)); },
        [&] {
          return check_run(stencil, with_plan(with_placements(stencil, boxed, Placement::on_chip),
                                              random_pass(1)));
        },
        [&] { return check_loop(stencil, boxed, LoopPlan{sweeps}); },
        [&] {
          return check_loop(stencil, with_placements(stencil, boxed, Placement::on_chip),
                            random_pass(1));
        },
        [&] { return check_loop(stencil, boxed, std::nullopt); }};
    std::ranges::shuffle(plans, random_);
    plans.insert(plans.begin(), [&] {
      return check_loop(stencil, boxed, random_pass(2 + static_cast<int>(pick(2))));
    });
    int checked = 0;
    for (const auto& plan : plans) {
      checked += (!is_emulated() || checked < 2) && plan() ? 1 : 0;
    }
    EXPECT_GE(checked, 2);
  }

 private:
  using Arrays = std::map<std::string, TestArray<Real>>;

  std::size_t pick(std::size_t count) { return random_() % count; }

  /// A march needs each axis to wrap for all names or for none.
  std::vector<AxisBoundary> random_rule(const std::vector<AxisBoundary>& like) {
    std::vector<AxisBoundary> axes;
    const bool is_mixed = pick(3) > 0;
    const std::size_t common = pick(7);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const auto side = [&] { return static_cast<Boundary>(is_mixed ? pick(7) : common); };
      AxisBoundary rule{side(), side(), 0.25 * static_cast<double>(pick(4)), -0.5};
      const bool wraps = like.empty() ? rule.low == Boundary::wrap || pick(6) == 0
                                      : like[axis].low == Boundary::wrap;
      for (Boundary* const each : {&rule.low, &rule.high}) {
        *each = !can_march_               ? *each
                : wraps                   ? Boundary::wrap
                : *each == Boundary::wrap ? Boundary::ghost
                                          : *each;
        has_ghost_ = has_ghost_ || *each == Boundary::ghost;
      }
      description_ += fmt::format(" {}|{}", to_string(rule.low), to_string(rule.high));
      axes.push_back(rule);
    }
    return axes;
  }

  void choose_rules(std::vector<std::string> names) {
    options_.axes = random_rule({});
    names.insert(names.end(), {"a", "u", "k", "mask", "pair.s", "slope.f"});
    for (std::size_t count = pick(2) * (1 + pick(3)); count > 0; --count) {
      const std::string& name = names[pick(names.size())];
      description_ += "; " + name;
      options_.boundaries[name] = random_rule(options_.axes);
    }
  }

  /// Now and then it is smaller than the stencil, so that a rule applies more than once.
  void choose_shape() {
    const bool is_tiny = !has_ghost_ && pick(6) == 0;
    const std::size_t long_axis = pick(rank_);
    const std::size_t most = std::array<std::size_t, 3>{600, 170, 60}.at(rank_ - 1);
    std::vector<std::int64_t> shape;
    shape.reserve(rank_);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      shape.push_back(static_cast<std::int64_t>(
          is_tiny ? 1 + pick(4) : (rank_ == 3 ? 12 : 24) + pick(axis == long_axis ? most : 4)));
    }
    if (!is_tiny && pick(3) > 0) {
      std::ranges::for_each(shape, [](std::int64_t& extent) { extent &= ~3; });
    }
    shape_ = shape;
    description_ += "; shape " + to_string(shape_);
  }

  Arrangement random_arrangement() {
    Arrangement arrangement{std::vector<std::size_t>(rank_)};
    std::iota(arrangement.fastest_first.begin(), arrangement.fastest_first.end(), 0);
    std::ranges::shuffle(arrangement.fastest_first, random_);
    if (pick(4) == 0) {
      arrangement = {arrangement.fastest_first, 1 + static_cast<std::int64_t>(pick(2)),
                     static_cast<std::int64_t>(pick(3)), static_cast<std::int64_t>(pick(2)),
                     static_cast<unsigned>(pick(8))};
    }
    return arrangement;
  }

  std::optional<Box> choose_box(const Stencil& stencil) {
    Arrays arrays = first_;
    Box box = bind(stencil, arrays, {}).box();
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      box.begin[axis] += static_cast<std::int64_t>(pick(3));
      box.end[axis] = std::max(box.begin[axis], box.end[axis] - static_cast<std::int64_t>(pick(3)));
    }
    return pick(4) == 0 ? std::optional{box} : std::nullopt;
  }

  LoopPlan random_pass(int depth) {
    constexpr unsigned width = 16 / sizeof(Real);
    if (rank_ == 3 || (rank_ == 2 && pick(3) == 0)) {
      return {rank_ == 3 ? fused : resident,
              rank_ == 3 ? std::min(depth, 2) : depth,
              {{width, 2 + pick(2)}, {16, 8}}};
    }
    const int stages = rank_ == 2 && pick(2) == 0 ? depth : 1;
    return {rank_ == 1 ? resident : fused, depth, {width * (1 + pick(2)), {32, stages}}};
  }

  /// Some intermediates get `placement`, some are stored, and the rest are left to the planner.
  BindOptions with_placements(const Stencil& stencil, BindOptions options, Placement placement) {
    for (const std::string& name : stencil.intermediates()) {
      if (const std::size_t choice = pick(4); choice < 2) {
        options.placements[name] = choice == 0 ? placement : Placement::stored;
      }
    }
    return options;
  }

  static BindOptions with_plan(BindOptions options, const LoopPlan& plan) {
    options.plan = plan;
    return options;
  }

  BoundStencil bind(const Stencil& stencil, Arrays& arrays, const BindOptions& options) {
    std::vector<StencilArgument> arguments{{"rate", rate}, {"mask", mask_.upload(stream_)}};
    for (auto& [name, array] : arrays) {
      arguments.emplace_back(name, array.upload(stream_));
    }
    return stencil.bind(arguments, options);
  }

  /// False if what is pinned is refused, as it may be for a random text.
  static bool unless_refused(const std::function<void()>& setup) {
    try {
      setup();
      return true;
    } catch (const ArgumentError& error) {
      EXPECT_THAT(error.what(), ::testing::ContainsRegex("cannot be (used|recomputed)"));
      return false;
    }
  }

  bool check_run(const Stencil& stencil, const BindOptions& options) {
    Arrays arrays = first_;
    std::unique_ptr<BoundStencil> bound;
    if (!unless_refused(
            [&] { bound = std::make_unique<BoundStencil>(bind(stencil, arrays, options)); })) {
      return false;
    }
    SCOPED_TRACE("run, " + bound->schedule());
    run_sweep(*bound, stream_);
    expect_steps(stencil, *bound, arrays, 1, false);
    return true;
  }

  bool check_loop(const Stencil& stencil, const BindOptions& options,
                  const std::optional<LoopPlan>& plan) {
    Arrays arrays = first_;
    std::unique_ptr<BoundStencil> bound;
    std::unique_ptr<TimeLoop> loop;
    if (!unless_refused([&] {
          bound = std::make_unique<BoundStencil>(bind(stencil, arrays, options));
          loop = std::make_unique<TimeLoop>(*bound, Feed{{"u", "next"}}, LoopOptions{.plan = plan});
          loop->plan(stream_.device());
        })) {
      return false;
    }
    const int steps = 3 + static_cast<int>(pick(3));
    SCOPED_TRACE(fmt::format("{} steps, {}", steps, loop->schedule(stream_.device())));
    run_kernels(*bound, loop->source(stream_.device()), [&] { loop->iterate(stream_, steps); });
    expect_steps(stencil, *bound, arrays, steps, true);
    return true;
  }

  template <class T>
  HostField to_host(TestArray<T> array) const {
    HostField field{shape_, {}};
    for_each_cell(whole(), [&](const Extents& cell) { field.cells.push_back(array[cell]); });
    return field;
  }

  Box whole() const { return {std::vector<std::int64_t>(rank_), shape_}; }

  /// Takes the steps on `arrays`, and gives the last one's reductions.
  std::vector<double> interpret(const Stencil& stencil, const Box& box, Arrays& arrays, int steps,
                                bool feeds) const {
    const std::vector<std::string> names = stencil.fields();
    std::vector<Type> elements(names.size(), type_of<Real>());
    elements.at(static_cast<std::size_t>(std::ranges::find(names, "mask") - names.begin())) =
        type_of<std::uint8_t>();
    const detail::ir::Program program = detail::assign_types(
        detail::lower_text(text_, options_).program, {elements}, sizeof(Real) == 8);
    std::vector<double> totals;
    for (int step = 0; step < steps; ++step) {
      std::vector<HostField> fields;
      std::ranges::transform(names, std::back_inserter(fields), [&](const std::string& name) {
        return name == "mask" ? to_host(mask_) : to_host(arrays.at(name));
      });
      detail::ir::HostTime time;
      totals = detail::ir::interpret(program, fields, {rate}, box, shape_, time);
      for (std::size_t slot = 0; slot < names.size(); ++slot) {
        if (auto next = fields[slot].cells.begin(); names[slot] != "mask") {
          for_each_cell(whole(), [&, &array = arrays.at(names[slot])](const Extents& cell) {
            array[cell] = static_cast<Real>(*next++);
          });
        }
      }
      for_each_cell(box, [&](const Extents& cell) {
        arrays.at("u")[cell] = arrays.at(feeds ? "next" : "u")[cell];
      });
    }
    return totals;
  }

  void expect_steps(const Stencil& stencil, const BoundStencil& bound, const Arrays& arrays,
                    int steps, bool feeds) const {
    Arrays expected = first_;
    const std::vector<double> totals = interpret(stencil, bound.box(), expected, steps, feeds);
    for (const auto& [name, array] : arrays) {
      const std::vector<Real> got = array.device.to_vector(stream_);
      const std::vector<Real>& wanted = expected.at(name).host;
      for (std::size_t at = 0; at < got.size() && !(feeds && name == "next"); ++at) {
        ASSERT_NEAR(got[at], wanted[at], tolerance * (1 + std::abs(wanted[at])))
            << name << ", element " << at;
      }
    }
    for (std::size_t slot = 0; slot < totals.size(); ++slot) {
      const double got = bound.fetch(stream_, stencil.reductions()[slot]);
      EXPECT_TRUE(got == totals[slot] ||
                  std::abs(got - totals[slot]) < 50 * tolerance * (1 + std::abs(got)))
          << got << " is not " << totals[slot];
    }
  }

  static constexpr double rate = 0.375;
  static constexpr double tolerance = sizeof(Real) == 4 ? 5e-5 : 1e-12;

  StreamRef stream_;
  std::mt19937 random_;
  std::size_t rank_;
  bool can_march_;
  bool has_ghost_ = false;
  std::string text_;
  std::string description_;
  StencilOptions options_;
  Extents shape_;
  Arrangement arrangement_;
  Arrays first_;
  TestArray<std::uint8_t> mask_{0, {}};
};

class RandomScheme : public GpuTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomScheme, AgreesWithTheInterpreter) {
  if (GetParam() % 2 == 0) {
    SchemeTrial<float>{stream(), GetParam()}.check();
  } else {
    SchemeTrial<double>{stream(), GetParam()}.check();
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomScheme, ::testing::Range(0U, is_emulated() ? 24U : 96U));

}  // namespace
}  // namespace kiln::test
