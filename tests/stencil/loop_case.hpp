#pragma once

#include <map>

#include "stencil/sweep.hpp"

namespace kiln::test {

/// A time loop on random arrays, beside single sweeps whose results the host hands on.
template <class Real>
class LoopCase {
 public:
  struct Setup {
    std::string text;
    Feed feed;
    Extents shape;
    StencilOptions options{};
    Arrangement arrangement{};
    std::optional<Box> box{};
    std::map<std::string, std::string> aliases{};  ///< Fields that are bound to another's array.
  };

  /// The field "mask" holds bytes, those that begin with "f" have two components, and each scalar
  /// is 0.1.
  LoopCase(StreamRef stream, Setup setup)
      : stream_{stream}, setup_{std::move(setup)}, stencil_{setup_.text, setup_.options} {
    std::mt19937 random{7};
    for (const std::string& name : stencil_.fields()) {
      std::vector<std::int64_t> shape(setup_.shape.begin(), setup_.shape.end());
      Arrangement arrangement = setup_.arrangement;
      if (name.starts_with('f')) {
        for (std::size_t axis = shape.size(); arrangement.fastest_first.size() < shape.size();) {
          arrangement.fastest_first.push_back(--axis);
        }
        arrangement.fastest_first.push_back(shape.size());
        shape.push_back(2);
      }
      expected_.try_emplace(name, shape, arrangement).first->second.generate([&] {
        return std::uniform_real_distribution{0.0, 1.0}(random);
      });
    }
    actual_ = expected_;
    bound = std::make_unique<const BoundStencil>(bind(actual_, setup_.aliases));
  }

  /// Takes as many single sweeps, and expects the state that `work` leaves to equal theirs.
  void expect_steps(int steps, const std::string& pass, const std::function<void()>& work) {
    std::optional<BoundStencil> last;
    for (int step = 0; step < steps; ++step) {
      last = step_singly();
    }
    run_kernels(*bound, pass, work);
    for (const std::string& name : steps > 0 ? stencil_.reductions() : std::vector<std::string>{}) {
      const double wanted = last.value_or(*bound).fetch(stream_, name);
      EXPECT_NEAR(bound->fetch(stream_, name), wanted, tolerance * (1 + std::abs(wanted)));
    }
    for (auto& [name, array] : actual_) {
      const auto is_its_value = [&, &field = name](const auto& pair) {
        return pair.second == field;
      };
      if (name != "mask" &&
          (setup_.feed.contains(name) || std::ranges::none_of(setup_.feed, is_its_value))) {
        expect_equal(name, array.device.to_vector(stream_), steps);
      }
    }
  }

  void expect_steps(int steps, const TimeLoop& loop) {
    expect_steps(steps, loop.source(stream_.device()), [&] { loop.iterate(stream_, steps); });
  }

  std::unique_ptr<const BoundStencil> bound;

 private:
  using Arrays = std::map<std::string, TestArray<Real>>;
  static constexpr double tolerance = sizeof(Real) == 8 ? 1e-12 : 1e-4;

  BoundStencil bind(Arrays& arrays, const std::map<std::string, std::string>& aliases) {
    std::map<std::string, AnyArrayView> views;
    for (auto& [name, array] : arrays) {
      views.emplace(name, name == "mask" ? mask_view_ : AnyArrayView{array.upload(stream_)});
    }
    std::vector<StencilArgument> arguments;
    arguments.reserve(views.size());
    for (const auto& [name, view] : views) {
      arguments.emplace_back(name, aliases.contains(name) ? views.at(aliases.at(name)) : view);
    }
    for (const std::string& name : stencil_.scalars()) {
      arguments.emplace_back(name, 0.1);
    }
    return stencil_.bind(arguments, {.box = setup_.box});
  }

  BoundStencil step_singly() {
    const BoundStencil single = bind(expected_, {});
    run_sweep(single, stream_);
    Arrays after = expected_;
    for (auto& [name, array] : after) {
      array.host = name != "mask" ? array.device.to_vector(stream_) : array.host;
    }
    expected_ = after;
    for (const auto& [state, value] : setup_.feed) {
      TestArray<Real>& to = expected_.at(state);
      TestArray<Real>& from = after.at(value);
      Box box{std::vector<std::int64_t>(to.shape.size()), to.shape};
      std::ranges::copy(single.box().begin, box.begin.begin());
      std::ranges::copy(single.box().end, box.end.begin());
      for_each_cell(box, [&](const Extents& cell) { to[cell] = from[cell]; });
    }
    return single;
  }

  void expect_equal(const std::string& name, const std::vector<Real>& values, int steps) const {
    const std::vector<Real>& wanted = expected_.at(name).host;
    const auto at = std::ranges::mismatch(values, wanted, [](double value, double other) {
                      return std::abs(value - other) <= tolerance * (1 + std::abs(other));
                    }).in1;
    ASSERT_TRUE(at == values.end())
        << name << " is " << *at << " and not " << wanted.begin()[at - values.begin()]
        << " at element " << at - values.begin() << " of " << to_string(setup_.shape) << ", after "
        << steps << " steps of\n"
        << setup_.text;
  }

  StreamRef stream_;
  Setup setup_;
  Stencil stencil_;
  TestArray<std::uint8_t> mask_ = [&] {
    TestArray<std::uint8_t> mask{setup_.shape, setup_.arrangement};
    mask.generate([random = std::mt19937{3}]() mutable { return random() % 2; });
    return mask;
  }();
  AnyArrayView mask_view_ = mask_.upload(stream_);
  Arrays expected_;
  Arrays actual_;
};

}  // namespace kiln::test
