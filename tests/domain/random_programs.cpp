// Seeded random programs on a domain, against the same on the whole grid. Those in turn are checked
// against the interpreter, in stencil/random_schemes.cpp and stencil/random_points.cpp.

#include <map>

#include "domain/ranks.hpp"
#include "stencil/point_writer.hpp"
#include "stencil/scheme_writer.hpp"
#include "stencil/typed_array.hpp"

namespace kiln::test {
namespace {

using Shape = std::vector<std::int64_t>;
using Arrays = std::map<std::string, TypedArray>;

Box all_of(const Extents& shape) { return {Shape(shape.size()), shape}; }

/// All ranks draw the same numbers.
class DomainTrial {
 public:
  DomainTrial(StreamRef stream, unsigned seed) : stream_{stream}, random_{seed} {
    rank_ = std::array<std::size_t, 5>{2, 2, 3, 2, 1}.at(pick(5));
    has_points_ = pick(2) == 0;
    state_ = std::array{type_of<float>(), type_of<double>(), type_of<float>(),
                        type_of<std::complex<float>>(), type_of<std::int16_t>()}
                 .at(pick(has_points_ ? 5 : 2));
    if (has_points_) {
      const PointWriter writer{random_, rank_, pick(4), detail::is_complex(state_)};
      text_ = writer.text;
      feed_ = writer.feed;
    } else {
      text_ = SchemeWriter{random_, rank_, 1}.write();
    }
    batch_ = Shape(pick(4) / 3, 2);
    choose_rules();
    choose_domain();
  }

  /// It begins with blocks of a few cells, and makes them larger until they are not refused.
  void check() {
    const Stencil stencil{text_, rules_};
    for (auto cells = static_cast<std::int64_t>(2 + pick(rank_ == 3 ? 6 : 24));; cells += 3) {
      grid_.clear();
      for (const std::int64_t blocks : options_.blocks) {
        const std::int64_t extent = (blocks * cells) + (blocks > 1 ? 0 : 8);
        grid_.push_back(pick(2) == 0 ? (extent + 3) & ~3
                                     : extent + static_cast<std::int64_t>(pick(3)));
      }
      SCOPED_TRACE(fmt::format("{}{}\n{} in {} blocks, with a halo of {}", text_, description_,
                               to_string(Extents{grid_}), to_string(options_.blocks),
                               to_string(options_.halo)));
      try {
        run_kernels(stencil, [&] { check_on(domain_of(grid_, options_), stencil); });
        return;
      } catch (const ArgumentError& error) {
        ASSERT_THAT(error.what(), ::testing::ContainsRegex("too small|have room for"));
      }
    }
  }

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }

  void choose_rules() {
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const auto side = [&] {
        const auto rule = static_cast<Boundary>(pick(7));
        return rule == Boundary::wrap || pick(4) == 0 ? Boundary::ghost : rule;
      };
      rules_.axes.push_back(pick(3) == 0 ? AxisBoundary{Boundary::wrap}
                                         : AxisBoundary{side(), side(), 0.25, -0.5});
      description_ += fmt::format("{}|{} ", to_string(rules_.axes.back().low),
                                  to_string(rules_.axes.back().high));
    }
  }

  void choose_domain() {
    options_.blocks = Shape(rank_, 1);
    for (int rest = rank_count(), factor = 2; rest > 1; factor += rest % factor != 0 ? 1 : 0) {
      if (rest % factor == 0) {
        options_.blocks[pick(rank_)] *= factor;
        rest /= factor;
      }
    }
    options_.halo = Shape(rank_);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      options_.halo[axis] = static_cast<std::int64_t>(pick(4) / 3 * (1 + pick(2)));
      if (!has_points_ && (rank_count() == 1 || pick(3) == 0)) {
        options_.loopback.push_back(axis);
      }
    }
    // The stand-in's device memory is the host's, so any MPI takes it.
    options_.sends_device_memory = is_emulated() ? std::optional{pick(2) == 0} : std::nullopt;
  }

  TypedArray& add(const std::string& name, const Type& element, bool has_batch, const Shape& own) {
    Shape shape = has_batch ? batch_ : Shape{};
    shape.insert(shape.end(), own.begin(), own.end());
    TypedArray& array = first_.try_emplace(name, element, shape, Arrangement{}).first->second;
    for_each_cell(all_of(shape), [&](const Extents& cell) {
      for (int part = 0; part < array.parts(); ++part) {
        const auto number = static_cast<double>(pick(name == "mask" ? 2 : 5));
        array.set(cell, part, name == "mask" ? number : (number - 2) / (has_points_ ? 1 : 2));
      }
    });
    return array;
  }

  /// Some lie at an edge, or beyond it.
  void add_points(const std::string& name) {
    const bool is_whole = name == "pins" || pick(3) == 0;
    TypedArray& array = add(name, is_whole ? type_of<int>() : type_of<float>(), pick(2) == 0,
                            {point_count, static_cast<std::int64_t>(rank_)});
    for_each_cell(all_of(array.shape()), [&](const Extents& cell) {
      const std::int64_t extent = grid_[static_cast<std::size_t>(cell[cell.size() - 1])];
      const double at = static_cast<double>(pick(static_cast<std::size_t>(extent + 2))) - 1 +
                        (is_whole ? 0 : static_cast<double>(pick(4)) / 4);
      array.set(cell, 0, !is_whole && pick(60) == 0 ? std::nan("") : at);
    });
  }

  void add_arrays(const Stencil& stencil) {
    first_.clear();
    for (const std::string& name : stencil.fields()) {
      Shape own = grid_;
      own[pick(rank_)] = 1;
      name == "mask" ? add(name, type_of<std::uint8_t>(), true, grid_)
      : name == "m" || name == "k"
          ? add(name, type_of<float>(), pick(2) == 0, pick(3) == 0 ? own : grid_)
          : add(name, state_, true, grid_);
    }
    std::ranges::for_each(stencil.points(), [&](const std::string& name) { add_points(name); });
    for (const std::string& name : stencil.series()) {
      const bool is_complex = detail::is_complex(state_);
      name.starts_with("traces")
          ? add(name, is_complex ? state_ : type_of<float>(), true, {rows, point_count})
      : name == "wavelet" ? add(name, type_of<double>(), false, {rows, point_count})
                          : add(name, pick(2) == 0 ? type_of<double>() : type_of<float>(),
                                name.starts_with("time"), {rows});
    }
  }

  std::optional<Box> choose_box(Box box) {
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const auto room = static_cast<std::size_t>(box.end[axis] - box.begin[axis]);
      if (rules_.axes[axis].low != Boundary::wrap && room > 2) {
        box.begin[axis] += static_cast<std::int64_t>(pick(room / 2));
        box.end[axis] -= static_cast<std::int64_t>(pick(room / 2));
      }
    }
    return pick(4) == 0 ? std::optional{box} : std::nullopt;
  }

  /// Calls `visit` with each cell of a local array, and the same of the whole if it is no halo's.
  static void for_each_local(const mpi::Domain& domain, const Extents& local, const Extents& whole,
                             auto visit) {
    const std::size_t first = whole.size() - domain.shape().size();
    for_each_cell(all_of(local), [&](const Extents& cell) {
      std::optional<Extents> global = cell;
      for (std::size_t axis = 0; global && axis < domain.shape().size(); ++axis) {
        std::int64_t& index = (*global)[first + axis];
        if (whole[first + axis] > 1) {
          index += domain.block().begin[axis] - domain.halo()[axis];
          global = index >= domain.block().begin[axis] && index < domain.block().end[axis]
                       ? global
                       : std::nullopt;
        }
      }
      visit(cell, global);
    });
  }

  static constexpr double in_halo = 99;

  Arrays local_arrays(const mpi::Domain& domain, const Stencil& stencil) {
    Arrays arrays = first_;
    const bool is_transposed = rank_ > 1 && pick(5) == 0;
    for (const std::string& name : stencil.fields()) {
      TypedArray& whole = first_.at(name);
      Extents shape = whole.shape();
      std::ranges::transform(std::span{shape}.last(rank_), domain.local_shape(),
                             shape.end() - rank_,
                             [](std::int64_t all, std::int64_t own) { return all > 1 ? own : 1; });
      Arrangement arrangement{std::vector<std::size_t>(shape.size())};
      std::iota(arrangement.fastest_first.rbegin(), arrangement.fastest_first.rend(), 0);
      std::swap(arrangement.fastest_first[0], arrangement.fastest_first[is_transposed ? 1 : 0]);
      TypedArray& local = arrays.at(name) = {whole.element(), shape, arrangement};
      for_each_local(domain, shape, whole.shape(), [&](const Extents& cell, const auto& global) {
        for (int part = 0; part < local.parts(); ++part) {
          local.set(cell, part, global ? whole.get(*global, part) : in_halo);
        }
      });
    }
    return arrays;
  }

  std::vector<StencilArgument> upload(Arrays& arrays, bool shares_an_array) const {
    std::vector<StencilArgument> arguments;
    for (auto& [name, array] : arrays) {
      arguments.emplace_back(name, array.upload(stream_));
    }
    const auto named = [&](const char* name) {
      return std::ranges::find(arguments, name, &StencilArgument::name);
    };
    if (shares_an_array) {
      named("next")->value = named("previous")->value;
    }
    arguments.insert(arguments.end(), has_points_ ? 0 : 1, {"rate", 0.375});
    return arguments;
  }

  LoopOptions choose_plan(const mpi::BoundStencil& bound) {
    const LoopMethod method =
        rank_ == 1 || (rank_ == 2 && pick(3) == 0) ? LoopMethod::resident : LoopMethod::fused;
    const LoopOptions pinned{.plan =
                                 LoopPlan{method, 2 + static_cast<int>(pick(rank_ == 3 ? 1 : 2))}};
    const std::size_t choice = pick(6);
    try {
      return choice == 0   ? LoopOptions{.plan = LoopPlan{}}
             : choice == 1 ? LoopOptions{}
                           : LoopOptions{.plan = bound.plan(feed_, pinned)};
    } catch (const ArgumentError& error) {
      if (std::string_view{error.what()}.find("have room for") != std::string_view::npos) {
        throw;
      }
      EXPECT_THAT(error.what(), HasSubstr("cannot be used"));
      return {};
    }
  }

  void check_on(const mpi::Domain& domain, const Stencil& stencil) {
    add_arrays(stencil);
    Arrays whole = first_;
    Arrays local = local_arrays(domain, stencil);
    const bool shares = feed_.contains("previous") && pick(2) == 0;
    const std::vector<StencilArgument> arguments = upload(whole, shares);
    const BindOptions options{
        .box = choose_box(stencil.bind(arguments).box()), .plan = LoopPlan{}, .first_step = 1};
    const BoundStencil plain = stencil.bind(arguments, options);
    const mpi::BoundStencil bound = domain.bind(stencil, upload(local, shares), options);
    EXPECT_EQ(bound.box(), plain.box());
    const LoopOptions loop = choose_plan(bound);
    SCOPED_TRACE(fmt::format("the box is {} to {}\n{}", to_string(plain.box().begin),
                             to_string(plain.box().end), bound.schedule(feed_, loop)));
    const auto expect_equal = [&](bool was_fed) {
      for (auto& [name, array] : local) {
        if (name != "next" || !was_fed) {
          expect_near(domain, name, array, whole.at(name),
                      std::ranges::count(stencil.fields(), name) > 0);
        }
      }
      for (const std::string& name : stencil.reductions()) {
        EXPECT_TRUE(is_near(bound.fetch(name), plain.fetch(stream_, name), 50)) << name;
      }
    };
    plain.run(stream_);
    bound.run(stream_);
    expect_equal(false);
    for (const std::size_t steps : {5 + pick(4), 1 + pick(3)}) {
      SCOPED_TRACE(fmt::format("{} steps", steps));
      plain.iterate(stream_, static_cast<std::int64_t>(steps), feed_, {.plan = LoopPlan{}});
      bound.iterate(stream_, static_cast<std::int64_t>(steps), feed_, loop);
      expect_equal(true);
    }
  }

  bool is_near(double got, double wanted, double slack) const {
    const double tolerance = slack * (state_ == type_of<double>() && !has_points_ ? 1e-11 : 1e-4);
    return got == wanted || (std::isnan(got) && std::isnan(wanted)) ||
           std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
  }

  void expect_near(const mpi::Domain& domain, const std::string& name, TypedArray& got,
                   TypedArray& wanted, bool is_field) const {
    got.download(stream_);
    wanted.download(stream_);
    int faults = 0;
    const auto compare = [&](const Extents& cell, const std::optional<Extents>& global) {
      for (int part = 0; part < got.parts(); ++part) {
        const double right = global ? wanted.get(*global, part) : in_halo;
        if (!is_near(got.get(cell, part), right, is_field ? 1 : 50) && ++faults < 4) {
          ADD_FAILURE() << fmt::format("{} has {} at {}, not {}", name, got.get(cell, part),
                                       to_string(global.value_or(cell)), right);
        }
      }
    };
    is_field
        ? for_each_local(domain, got.shape(), wanted.shape(), compare)
        : for_each_cell(all_of(got.shape()), [&](const Extents& cell) { compare(cell, cell); });
  }

  static constexpr std::int64_t rows = 10;
  static constexpr std::int64_t point_count = 60;

  StreamRef stream_;
  std::mt19937 random_;
  std::size_t rank_;
  bool has_points_;
  Type state_;
  std::string text_;
  Feed feed_{{"u", "next"}};
  StencilOptions rules_;
  mpi::DomainOptions options_;
  Shape batch_;
  Shape grid_;
  std::string description_;
  Arrays first_;
};

class RandomDomain : public GpuTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomDomain, EqualsTheWholeGrid) {
  DomainTrial{stream(), (1000 * static_cast<unsigned>(rank_count())) + GetParam()}.check();
}

INSTANTIATE_TEST_SUITE_P(, RandomDomain, ::testing::Range(0U, is_emulated() ? 2U : 12U));

}  // namespace
}  // namespace kiln::test
