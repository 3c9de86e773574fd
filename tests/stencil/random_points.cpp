// Seeded random schemes with steps, series and points, against the interpreter. Like sweeps.cpp,
// these run on the GPU and in the emulation of it.

#include <fmt/format.h>

#include <map>

#include "stencil/front/lower.hpp"
#include "stencil/ir/interpreter.hpp"
#include "stencil/point_writer.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/typed_array.hpp"

namespace kiln::test {
namespace {

using detail::ir::HostField;
using Shape = std::vector<std::int64_t>;

class PointTrial {
 public:
  PointTrial(StreamRef stream, unsigned seed)
      : stream_{stream},
        random_{seed},
        rank_{std::array<std::size_t, 5>{2, 2, 3, 2, 1}.at(seed % 5)},
        state_{std::array{type_of<float>(), type_of<double>(), type_of<float>(),
                          type_of<std::complex<float>>(), type_of<float>(), half_type,
                          type_of<std::int16_t>()}
                   .at(seed % 7)},
        scheme_{random_, rank_, seed % 4, detail::is_complex(state_)},
        stencil_{scheme_.text,
                 {.boundary = static_cast<Boundary>(pick(10) % 7 * pick(2)), .boundary_value = 2}} {
    for (std::size_t count = pick(5) / 3 * (1 + pick(2)); count > 0; --count) {
      batch_.push_back(2);
    }
    for (std::size_t axis = 1; axis <= rank_; ++axis) {
      grid_.push_back(static_cast<std::int64_t>(9 + pick(axis == rank_ ? (rank_ == 3 ? 10 : 200)
                                                         : axis == 1   ? 40
                                                                       : 4)));
    }
    grid_.back() &= pick(4) > 0 ? ~3 : ~0;
    add_fields();
    std::ranges::for_each(stencil_.points(), [&](const std::string& name) { add_points(name); });
    std::ranges::for_each(stencil_.series(), [&](const std::string& name) { add_series(name); });
  }

  void check() {
    SCOPED_TRACE(scheme_.text + description_);
    check_steps({});
    const bool can_fuse = scheme_.can_fuse && state_.kind != TypeKind::signed_integer;
    const LoopMethod method =
        rank_ == 1 || (rank_ == 2 && pick(3) == 0) ? LoopMethod::resident : LoopMethod::fused;
    LoopPlan plan{method, rank_ == 3 ? 2 : std::array{1, 2, 3, 4}.at(pick(4))};
    if (method == LoopMethod::fused && rank_ == 2 && plan.depth % 2 == 0 && state_.size == 4) {
      plan.tiling = {{4 * (1 + pick(2))}, {32, 1 + pick(2)}};
    }
    if (!can_fuse || !is_emulated()) {
      check_steps(LoopPlan{});
    }
    if (can_fuse) {
      check_steps(plan);
    }
  }

 private:
  using Arrays = std::map<std::string, TypedArray>;
  static constexpr std::int64_t rows = 12;

  std::size_t pick(std::size_t count) { return random_() % count; }

  TypedArray& add(const std::string& name, const Type& element, bool has_batch, const Shape& own,
                  const Arrangement& arrangement = {}) {
    Shape shape = has_batch ? batch_ : Shape{};
    shape.insert(shape.end(), own.begin(), own.end());
    TypedArray& array = first_.try_emplace(name, element, shape, arrangement).first->second;
    for_each_cell({Shape(shape.size()), shape}, [&](const Extents& cell) {
      for (int part = 0; part < array.parts(); ++part) {
        array.set(cell, part, static_cast<double>(pick(5)) - 2);
      }
    });
    own_shapes_[name] = own;
    description_ +=
        fmt::format("{} is {} {}\n", name, to_string(element), to_string(Extents{shape}));
    return array;
  }

  void add_fields() {
    Arrangement arrangement{std::vector<std::size_t>(batch_.size() + rank_)};
    std::iota(arrangement.fastest_first.rbegin(), arrangement.fastest_first.rend(), 0);
    if (rank_ > 1 && pick(4) == 0) {
      std::swap(arrangement.fastest_first[0], arrangement.fastest_first[1]);
    }
    for (const std::string& name : stencil_.fields()) {
      name == "m" ? add(name, type_of<float>(), pick(2) == 0, grid_)
                  : add(name, state_, true, grid_, arrangement);
    }
  }

  /// Many coincide, or lie at an edge or beyond it.
  void add_points(const std::string& name) {
    const bool is_whole = name == "pins" || pick(3) == 0;
    const Type element = is_whole ? (pick(2) == 0 ? type_of<int>() : type_of<std::int64_t>())
                                  : (pick(2) == 0 ? type_of<float>() : type_of<double>());
    const std::int64_t count = std::array{1, 2, 3, 5, 20, 150}.at(pick(6));
    TypedArray& array = add(name, element, pick(2) == 0, {count, static_cast<std::int64_t>(rank_)},
                            {.step = 1 + static_cast<std::int64_t>(pick(2))});
    const std::size_t spread = pick(3) == 0 ? 3 : 1000;
    for_each_cell({Shape(array.shape().size()), array.shape()}, [&](const Extents& cell) {
      const auto extent =
          static_cast<std::size_t>(grid_[static_cast<std::size_t>(cell[cell.size() - 1])]);
      const auto edge = static_cast<double>(std::array{0UL, extent - 1}.at(pick(2)));
      const double whole = pick(8) == 0
                               ? edge + static_cast<double>(pick(3)) - 1
                               : static_cast<double>(2 + pick(std::min(spread, extent - 4)));
      const double fraction = is_whole ? 0 : static_cast<double>(pick(4)) / 4;
      array.set(cell, 0, !is_whole && pick(60) == 0 ? std::nan("") : whole + fraction);
    });
    counts_[name] = count;
  }

  void add_series(const std::string& name) {
    const Type wide =
        detail::is_complex(state_) ? type_of<std::complex<double>>() : type_of<float>();
    if (name.starts_with("traces")) {
      add(name, wide, true, {rows, counts_.at("receivers")});
    } else if (name.starts_with("total")) {
      add(name, pick(2) == 0 ? type_of<double>() : type_of<float>(), false, {rows});
    } else if (name == "wavelet" || name == "level") {
      const std::int64_t count = counts_.at(name == "level" ? "pins" : "sources");
      add(name, pick(2) == 0 ? state_ : type_of<double>(), pick(2) == 0,
          pick(2) == 0 ? Shape{rows} : Shape{rows, count});
    } else {
      add(name, pick(2) == 0 ? type_of<int>() : type_of<float>(), name != "drive" || pick(2) == 0,
          {rows});
    }
  }

  /// Without a plan it takes one step, by `run`.
  void check_steps(const std::optional<LoopPlan>& plan) {
    Arrays arrays = first_;
    std::map<std::string, AnyArrayView> views;
    for (auto& [name, array] : arrays) {
      views.emplace(name, array.upload(stream_));
    }
    if (plan && scheme_.feed.contains("previous") && pick(2) == 0) {
      views.at("next") = views.at("previous");
    }
    const auto first_step = static_cast<std::int64_t>(pick(3));
    std::vector<StencilArgument> arguments;
    arguments.reserve(views.size());
    for (const auto& [name, view] : views) {
      arguments.emplace_back(name, view);
    }
    const BoundStencil bound = stencil_.bind(arguments, {.first_step = first_step});
    const std::int64_t steps = plan ? rows - first_step : 1;
    std::string schedule = bound.schedule();
    if (plan) {
      const TimeLoop loop{bound, scheme_.feed, {.plan = plan}};
      schedule = loop.schedule(stream_.device());
      run_kernels(bound, loop.source(stream_.device()), [&] {
        loop.advance(stream_, 3);
        loop.iterate(stream_, steps - 3);
      });
      EXPECT_EQ(loop.next_step(), rows);
    } else {
      run_sweep(bound, stream_);
    }
    SCOPED_TRACE(schedule);
    for (auto& [name, array] : arrays) {
      array.download(stream_);
    }
    std::map<std::string, HostField> totals;
    for_each_cell({Shape(batch_.size()), batch_}, [&](const Extents& item) {
      for (auto& [name, wanted] :
           interpret(item, bound.box(), first_step, steps, plan.has_value())) {
        if (name.starts_with("total")) {
          combine(totals, name, wanted, first_step, steps);
        } else if (name != "next" || !plan) {
          expect_near(name, to_host(name, arrays, item), wanted);
        }
      }
    });
    for (const auto& [name, wanted] : totals) {
      expect_near(name, to_host(name, arrays, {}), wanted);
    }
  }

  /// A reduction covers the whole batch.
  void combine(std::map<std::string, HostField>& totals, const std::string& name,
               const HostField& part, std::int64_t first_step, std::int64_t steps) const {
    const auto [all, is_first] = totals.emplace(name, part);
    const bool is_max = scheme_.text.find(name + "[step()] max") != std::string::npos;
    for (std::int64_t step = first_step; !is_first && step < first_step + steps; ++step) {
      long double& total = all->second.cells[static_cast<std::size_t>(step)];
      const long double own = part.cells[static_cast<std::size_t>(step)];
      total = is_max && !std::isnan(own) ? std::max(total, own) : total + own;
    }
  }

  void expect_near(const std::string& name, const HostField& got, const HostField& wanted) const {
    long double scale = 1;
    std::ranges::for_each(wanted.cells, [&](long double each) {
      scale = std::isfinite(each) ? std::max(scale, std::abs(each)) : scale;
    });
    const long double tolerance =
        scale * (state_.kind == TypeKind::floating && state_.size == 2 ? 4e-3 : 2e-5);
    const auto [first, other] =
        std::ranges::mismatch(got.cells, wanted.cells, [&](long double left, long double right) {
          return left == right || std::abs(left - right) <= tolerance ||
                 (std::isnan(left) && std::isnan(right));
        });
    EXPECT_TRUE(first == got.cells.end())
        << name << " is " << *first << " and not " << *other << " at " << first - got.cells.begin();
  }

  /// One grid's part of an array, as the interpreter has it.
  HostField to_host(const std::string& name, Arrays& arrays, const Extents& item) const {
    TypedArray& array = arrays.at(name);
    const Shape& own = own_shapes_.at(name);
    HostField field{own, {}};
    for_each_cell({Shape(own.size()), own}, [&](const Extents& cell) {
      Shape place(item.begin(), item.begin() + (array.shape().size() - own.size()));
      place.insert(place.end(), cell.begin(), cell.end());
      for (int part = 0; part < array.parts(); ++part) {
        field.cells.push_back(array.get(place, part));
      }
    });
    const bool is_field = std::ranges::count(stencil_.fields(), name) > 0;
    Shape shape = own;
    shape.insert(shape.end(), is_field || own.size() == 1 ? 1 : 0, is_field ? array.parts() : 1);
    field.shape = shape;
    return field;
  }

  std::map<std::string, HostField> interpret(const Extents& item, const Box& box,
                                             std::int64_t first_step, std::int64_t steps,
                                             bool feeds) {
    detail::Elements elements;
    std::vector<HostField> fields;
    detail::ir::HostTime time;
    const std::array kinds{std::tuple{stencil_.fields(), &elements.fields, &fields},
                           std::tuple{stencil_.series(), &elements.series, &time.series},
                           std::tuple{stencil_.points(), &elements.points, &time.points}};
    for (const auto& [names, types, arrays] : kinds) {
      for (const std::string& name : names) {
        types->push_back(first_.at(name).element());
        arrays->push_back(to_host(name, first_, item));
      }
    }
    const auto program = detail::assign_types(
        detail::lower_text(scheme_.text, stencil_.options()).program, elements, true);
    const auto field = [&](const std::string& name) -> HostField& {
      return fields[detail::ir::slot_of(program.fields, name).value_or(0)];
    };
    for (time.step = first_step; time.step < first_step + steps; ++time.step) {
      const Feed feed = feeds ? scheme_.feed : Feed{};
      if (!feed.empty()) {
        field("next") = field("u");  // For the cells outside the box.
      }
      detail::ir::interpret(program, fields, {}, box, grid_, time);
      for (const auto& [state, value] : feed) {
        copy_box(field(value), field(state), box);
      }
    }
    std::map<std::string, HostField> results;
    for (const auto& [names, types, arrays] : kinds) {
      for (std::size_t slot = 0; slot < names.size(); ++slot) {
        results.emplace(names[slot], (*arrays)[slot]);
      }
    }
    return results;
  }

  void copy_box(const HostField& from, HostField& to, const Box& box) const {
    const std::int64_t parts = from.shape[rank_];
    for_each_cell(box, [&](const Extents& cell) {
      std::int64_t at = 0;
      for (std::size_t axis = 0; axis < rank_; ++axis) {
        at = (at * grid_[axis]) + cell[axis];
      }
      std::copy_n(from.cells.begin() + (at * parts), parts, to.cells.begin() + (at * parts));
    });
  }

  StreamRef stream_;
  std::mt19937 random_;
  std::size_t rank_;
  Type state_;
  PointWriter scheme_;
  Stencil stencil_;
  Shape batch_;
  Shape grid_;
  std::string description_;
  Arrays first_;
  std::map<std::string, Shape> own_shapes_;
  std::map<std::string, std::int64_t> counts_;
};

class RandomPoints : public GpuTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomPoints, AgreeWithTheInterpreter) { PointTrial{stream(), GetParam()}.check(); }

INSTANTIATE_TEST_SUITE_P(, RandomPoints, ::testing::Range(0U, is_emulated() ? 20U : 140U));

}  // namespace
}  // namespace kiln::test
