// The schemes of benchmarks/schemes/, against what make_scheme_cases.py got from NumPy. Like
// sweeps.cpp, these run both on the GPU and in the emulation of it.

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using Json = nlohmann::json;

Json case_named(const std::string& name) {
  std::istringstream lines{test_data("scheme_cases.jsonl")};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(R"({"name":")" + name + '"')) {
      return Json::parse(line);
    }
  }
  throw std::runtime_error{"there is no case named " + name};
}

Stencil stencil_of(const Json& data) {
  return Stencil{data.at("text").get<std::string>(),
                 {.boundary = data.at("boundary") == "wrap" ? Boundary::wrap : Boundary::ghost}};
}

/// A scheme's arrays, with the first values that the script gave them.
template <class Real>
class SchemeCase {
 public:
  SchemeCase(StreamRef stream, const Json& data)
      : stream_{stream},
        data_(data),  // Braces would make an array of it.
        feed_{data.at("feed").get<Feed>()},
        steps_{data.at("steps").get<int>()} {
    const Extents shape{data.at("shape").get<std::vector<std::int64_t>>()};
    std::minstd_rand random;
    for (const Json& input : data.at("inputs")) {
      const auto [name, low, high] = input.get<std::tuple<std::string, double, double>>();
      TestArray<Real>& array = arrays_.try_emplace(name, shape, Arrangement{}).first->second;
      array.generate([&, from = low, to = high] {
        return from + ((to - from) * (static_cast<double>(random()) / std::minstd_rand::modulus));
      });
      views_.emplace(name, array.upload(stream));
    }
  }

  void expect_runs_to_agree(const BindOptions& options) const {
    const BoundStencil bound = bind(options);
    for (int step = 0; step < steps_; ++step) {
      run_sweep(bound, stream_);
      hand_on(bound.box());
    }
    expect_results();
  }

  void expect_loop_to_agree(const LoopOptions& options) const {
    const BoundStencil bound = bind({});
    const TimeLoop loop{bound, feed_, options};
    run_kernels(bound, loop.source(stream_.device()), [&] { loop.iterate(stream_, steps_); });
    expect_results();
  }

 private:
  static constexpr double tolerance = sizeof(Real) == 8 ? 1e-12 : 5e-6;

  BoundStencil bind(const BindOptions& options) const {
    std::vector<StencilArgument> arguments;
    arguments.reserve(views_.size());
    for (const auto& [name, view] : views_) {
      arguments.emplace_back(name, view);
    }
    for (const auto& [name, value] : data_.at("scalars").template get<Scalars>()) {
      arguments.emplace_back(name, value);
    }
    return stencil_of(data_).bind(arguments, options);
  }

  /// Does the feed's work, for the cells of `box`.
  void hand_on(const Box& box) const {
    for (const auto& [state, value] : feed_) {
      TestArray<Real> to = arrays_.at(state);
      TestArray<Real> from = arrays_.at(value);
      to.host = to.device.to_vector(stream_);
      from.host = from.device.to_vector(stream_);
      for_each_cell(box, [&](const Extents& cell) { to[cell] = from[cell]; });
      copy(stream_, to.host, to.device);
      stream_.synchronize();
    }
  }

  void expect_results() const {
    for (const auto& [name, wanted] : data_.at("results").template get<Results>()) {
      const std::vector<Real> values = arrays_.at(name).device.to_vector(stream_);
      ASSERT_EQ(values.size(), wanted.size());
      for (std::size_t at = 0; at < values.size(); ++at) {
        ASSERT_NEAR(values[at], wanted[at], tolerance) << name << ", element " << at;
      }
    }
  }

  using Scalars = std::map<std::string, double>;
  using Results = std::map<std::string, std::vector<double>>;

  StreamRef stream_;
  Json data_;
  Feed feed_;
  int steps_;
  std::map<std::string, TestArray<Real>> arrays_;
  std::map<std::string, AnyArrayView> views_;
};

class Schemes : public GpuTest, public ::testing::WithParamInterface<std::string> {
 protected:
  /// Calls `check` with the case, in its own type.
  void with_case(const auto& check) const {
    if (data.at("dtype") == "float32") {
      check(SchemeCase<float>{stream(), data});
    } else {
      check(SchemeCase<double>{stream(), data});
    }
  }

  const Json data = case_named(GetParam());
};

TEST_P(Schemes, RunAgreesWithNumpy) {
  with_case([](const auto& scheme) { scheme.expect_runs_to_agree({}); });
}

TEST_P(Schemes, SweepsThatStoreEachIntermediateAgreeWithNumpy) {
  BindOptions options{.plan = LoopPlan{LoopMethod::sweeps}};
  for (const std::string& name : stencil_of(data).intermediates()) {
    options.placements.emplace(name, Placement::stored);
  }
  with_case([&](const auto& scheme) { scheme.expect_runs_to_agree(options); });
}

TEST_P(Schemes, IterateAgreesWithNumpy) {
  with_case([](const auto& scheme) { scheme.expect_loop_to_agree({}); });
}

TEST_P(Schemes, IterateBySweepsAgreesWithNumpy) {
  with_case([](const auto& scheme) {
    scheme.expect_loop_to_agree({.plan = LoopPlan{LoopMethod::sweeps}});
  });
}

INSTANTIATE_TEST_SUITE_P(, Schemes,
                         ::testing::Values("cahn_hilliard", "cahn_hilliard_rk4", "yee_3d",
                                           "elastic_3d", "horizontal_diffusion", "red_black",
                                           "shallow_water"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace kiln::test
