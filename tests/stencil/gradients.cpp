// Gradients of whole loops against differences of the interpreter's. Like sweeps.cpp, these run on
// the GPU and in the emulation of it.

#include <deque>

#include "stencil/point_writer.hpp"
#include "stencil/random_function.hpp"
#include "stencil/typed_array.hpp"

namespace kiln::test {
namespace {

/// A function's arrays on the device.
class GradientTrial {
 public:
  GradientTrial(StreamRef stream, HostFunction function, Arrangement arrangement = {})
      : stream_{stream}, function_{std::move(function)}, arrangement_{std::move(arrangement)} {
    for (const auto& [name, argument] : function_.arguments) {
      if (argument.shape.empty()) {
        arguments_.emplace_back(name, function_.values.at(name)[0]);
      } else if (!is_source(name)) {
        arguments_.emplace_back(
            name, upload(argument.element, shape_for_user(name), function_.values.at(name)));
      }
    }
  }

  /// Checks the results and the gradients, and gives the second.
  NamedNumbers check(double tolerance) {
    SCOPED_TRACE(function_.description());
    const Gradient gradient{stencil_, arguments_, function_.loop};
    SCOPED_TRACE(gradient.adjoint());
    const auto [results, gradients] = run(gradient);
    const NamedNumbers wanted = function_(function_.values);
    for (const auto& [name, values] : results) {
      const auto is_near = [&](long double got, long double right) {
        return std::abs(got - right) <= tolerance * (1 + std::abs(right)) ||
               (std::isnan(got) && std::isnan(right));
      };
      EXPECT_TRUE(std::ranges::equal(values, wanted.at(name), is_near)) << name;
    }
    for (const auto& [name, values] : gradients) {
      function_.expect_gradient(seeds_, name, values, tolerance);
    }
    return gradients;
  }

  std::size_t least_bytes() const {
    return Gradient{stencil_, arguments_, function_.loop}.least_bytes();
  }

  /// Expects the very same gradients under the least memory, and under some more.
  void expect_under_any_budget(const NamedNumbers& gradients) {
    GradientOptions options = function_.loop;
    const Gradient roomy{stencil_, arguments_, options};
    for (const std::size_t thirds : {0U, 1U, 2U}) {
      options.memory = roomy.least_bytes() + (thirds * (roomy.bytes() - roomy.least_bytes()) / 3);
      EXPECT_EQ(run({stencil_, arguments_, options}).second, gradients) << thirds;
    }
  }

 private:
  bool is_source(const std::string& name) const {
    const Feed& feed = function_.loop.feed;
    return !feed.contains(name) &&
           std::ranges::any_of(feed, [&](const auto& each) { return each.second == name; });
  }

  /// Without an axis for no components, nor a batch's axes for a reduction.
  Shape shape_for_user(const std::string& name) const {
    Shape shape = function_.arguments.at(name).shape;
    const auto field = detail::ir::slot_of(program_.fields, name);
    shape.resize(shape.size() - (field && program_.fields[*field].components == 0 ? 1 : 0));
    return detail::ir::slot_of(program_.reductions, name) ? Shape{shape.rbegin()[1]} : shape;
  }

  AnyArrayView upload(const Type& element, const Extents& shape, const Numbers& values) {
    const bool is_arranged = shape.size() == arrangement_.fastest_first.size();
    TypedArray& array =
        arrays_.emplace_back(element, shape, is_arranged ? arrangement_ : Arrangement{});
    std::size_t at = 0;
    for_each_cell({Shape(shape.size()), shape}, [&](const Extents& cell) {
      array.set(cell, 0, values.empty() ? 77 : static_cast<double>(values[at++]));
    });
    return array.upload(stream_);
  }

  Numbers download(TypedArray& array) const {
    array.download(stream_);
    Numbers values;
    for_each_cell({Shape(array.shape().size()), array.shape()},
                  [&](const Extents& cell) { values.push_back(array.get(cell, 0)); });
    return values;
  }

  std::pair<NamedNumbers, NamedNumbers> run(const Gradient& gradient) {
    std::mt19937 random{2};
    std::array<NamedArrays, 2> views;
    std::array<std::map<std::string, TypedArray*>, 2> outputs;
    const auto add_output = [&](std::size_t kind, const std::string& name, const Type& element,
                                const Extents& shape) {
      views.at(kind).emplace(name, upload(element, shape, {}));
      outputs.at(kind).emplace(name, &arrays_.back());
    };
    std::vector<StencilArgument> seeds;
    for (const auto& [name, model] : gradient.results()) {
      add_output(0, name, model.element(), model.shape());
      if (model.element().kind == TypeKind::floating &&
          (function_.loop.of.empty() || std::ranges::count(function_.loop.of, name) > 0)) {
        Numbers& seed = seeds_[name] = Numbers(model.size());
        std::ranges::generate(seed, [&] { return (static_cast<double>(random() % 64) / 32) - 1; });
        seeds.emplace_back(name, upload(model.element(), model.shape(), seed));
      }
    }
    for (const std::string& name : function_.loop.by) {
      add_output(1, name, function_.arguments.at(name).element, shape_for_user(name));
    }
    run_kernels(stencil_, [&] {
      gradient.forward(stream_, views[0]);
      gradient.backward(stream_, seeds, views[1]);
    });
    std::array<NamedNumbers, 2> numbers;
    for (std::size_t kind = 0; kind < 2; ++kind) {
      for (const auto& [name, array] : outputs.at(kind)) {
        numbers.at(kind)[name] = download(*array);
      }
    }
    return {numbers[0], numbers[1]};
  }

  StreamRef stream_;
  HostFunction function_;
  Arrangement arrangement_;
  Stencil stencil_{function_.text, function_.options};
  detail::ir::Program program_ = function_.program();
  std::deque<TypedArray> arrays_;
  std::vector<StencilArgument> arguments_;
  NamedNumbers seeds_;
};

/// Gives a function random arrays.
struct Filler {
  HostFunction& function;
  std::mt19937& random;
  Type real = type_of<double>();

  /// `own` are the axes after the batch's.
  void add(const std::string& name, const Shape& own, bool has_batch = true) const {
    Shape shape = has_batch ? function.batch : Shape(function.batch.size(), 1);
    shape.insert(shape.end(), own.begin(), own.end());
    function.add(name, real, shape, [&] {
      return static_cast<float>(std::uniform_real_distribution{0.1, 1.0}(random));
    });
  }

  void add_field(const std::string& name, std::int64_t components = 1,
                 bool has_batch = true) const {
    Shape own = function.grid;
    own.push_back(components);
    add(name, own, has_batch);
  }

  void add_scalar(const std::string& name, double value) const {
    function.add(name, type_of<double>(), {}, [&] { return value; });
  }

  /// Some coincide, and some lie outside the box or the array.
  void add_points(const std::string& name, std::int64_t count, bool is_whole) const {
    add(name, {count, std::ssize(function.grid)}, random() % 2 == 0);
    function.arguments[name].element = is_whole ? type_of<int>() : type_of<float>();
    for (std::size_t at = 0; long double& position : function.values[name]) {
      const auto extent = static_cast<std::size_t>(function.grid[at++ % function.grid.size()]);
      position =
          static_cast<double>(random() % 4 == 0 ? random() % (extent + 1) : 2 + (random() % 2)) +
          (is_whole ? 0 : static_cast<double>(random() % 4) / 4);
    }
  }
};

HostFunction random_points(unsigned seed, const Type& real) {
  std::mt19937 random{seed};
  const std::size_t rank = std::array<std::size_t, 3>{2, 1, 3}.at(seed % 3);
  const PointWriter scheme{random, rank, seed % 4, false};
  HostFunction function{
      scheme.text,
      Shape(rank, rank == 3 ? 6 : 12),
      {.boundary = static_cast<Boundary>(random() % 7 * (random() % 2)), .boundary_value = 2},
      {.steps = 5, .feed = scheme.feed, .first_step = seed % 2},
      Shape(seed % 5 / 3, 2)};
  const Filler filler{function, random, real};
  const detail::ir::Program program = function.program();
  for (const detail::ir::Field& field : program.fields) {
    filler.add_field(field.name, 1, field.name != "m" || random() % 2 == 0);
    function.loop.by.insert(function.loop.by.end(), field.name == "next" ? 0 : 1, field.name);
  }
  for (const detail::ir::PointSet& set : program.points) {
    filler.add_points(set.name, 5, set.name == "pins" || random() % 3 == 0);
  }
  for (const detail::ir::Series& series : program.series) {
    const bool is_reduced = series.name.starts_with("total");
    const bool is_wide =
        !series.points.empty() && !series.is_single && (series.is_written || random() % 2 == 0);
    filler.add(series.name, {7, is_wide ? 5 : 1},
               !is_reduced && (series.is_written || random() % 2 == 0));
    function.loop.by.insert(function.loop.by.end(), series.is_written ? 0 : 1, series.name);
  }
  return function;
}

/// Leaves some of the arguments to differentiate by, and some of the results to have seeds.
HostFunction narrowed(HostFunction function, unsigned seed) {
  std::mt19937 random{seed};
  const Stencil stencil{function.text, function.options};
  std::vector<std::string> results = stencil.output_series();
  std::ranges::copy(stencil.reductions(), std::back_inserter(results));
  results.emplace_back("u");
  for (std::vector<std::string>* names : {&function.loop.by, &results}) {
    std::ranges::shuffle(*names, random);
    names->resize(1 + (random() % std::min<std::size_t>(names->size(), 3)));
  }
  function.loop.of = results;
  return function;
}

class RandomGradients : public GpuTest, public ::testing::WithParamInterface<unsigned> {
 protected:
  static Type real() { return GetParam() % 5 == 4 ? type_of<float>() : type_of<double>(); }
  static double tolerance() { return real().size == 8 ? 1e-6 : 1e-3; }
};

TEST_P(RandomGradients, OfSchemesMatchDifferences) {
  HostFunction function = random_scheme(1000 + GetParam(), real());
  function.loop.steps = GetParam() % 4 == 3 ? 1 : 3;
  GradientTrial{stream(), GetParam() % 3 == 1 ? narrowed(function, GetParam()) : function}.check(
      tolerance());
}

TEST_P(RandomGradients, ThroughPointsAndSeriesMatchDifferences) {
  const HostFunction function = random_points(GetParam(), real());
  GradientTrial trial{stream(), GetParam() % 2 == 1 ? narrowed(function, GetParam()) : function};
  trial.expect_under_any_budget(trial.check(tolerance()));
}

INSTANTIATE_TEST_SUITE_P(, RandomGradients, ::testing::Range(0U, is_emulated() ? 4U : 40U));

class Gradients : public GpuTest {
 protected:
  HostFunction function;
  std::mt19937 random{3};
  Filler filler{function, random};
};

TEST_F(Gradients, ByFewerArgumentsCanBePlannedToo) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    function = narrowed(random_points(seed, type_of<float>()), seed);
    SCOPED_TRACE(function.text);
    EXPECT_GT(GradientTrial(stream(), function).least_bytes(), 0);
  }
}

TEST_F(Gradients, OfAShotRecordAreTheSameUnderEveryBudget) {
  function = {
      "lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u\n"
      "next[0,0] = (2*u - (1 - damp[0,0]) * previous[0,0] + dt * m[0,0] * lap) / (1 + damp)\n"
      "next[sources] += dt * wavelet[step()]\ntraces[step()] = next[receivers]",
      {9, 12},
      {},
      {.by = {"m", "damp", "dt", "wavelet", "u", "previous"},
       .steps = 23,
       .feed = {{"previous", "u"}, {"u", "next"}}}};
  for (const char* name : {"u", "previous", "next", "m"}) {
    filler.add_field(name);
  }
  filler.add("damp", {1, 12, 1});
  filler.add_scalar("dt", 0.25);
  filler.add_points("sources", 2, false);
  filler.add_points("receivers", 6, false);
  filler.add("wavelet", {23, 1});
  filler.add("traces", {23, 6});
  GradientTrial trial{stream(), function};
  trial.expect_under_any_budget(trial.check(1e-6));
}

TEST_F(Gradients, OfALinearLoopNeedNoCheckpoints) {
  function = {
      "next[0,0] = u + k[0,0] * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u) / 8 + "
      "drive[step()]\nheat += next",
      {20, 24},
      {.boundary = Boundary::wrap},
      {.by = {"u", "drive"}, .steps = 30, .feed = {{"u", "next"}}}};
  for (const char* name : {"u", "next", "k"}) {
    filler.add_field(name);
  }
  filler.add("drive", {30, 1});
  GradientTrial{stream(), function}.check(1e-6);
}

TEST_F(Gradients, GoThroughComponentsBatchesAndOtherLayouts) {
  function = {
      "g[0,0](0) = f[0,1](1) * drive[step()]\ng[0,0](1) = tanh(f[-1,0](0) * w[0,0](2))\nout[0,0] = "
      "g[0,0](1) + f[0,0](1)",
      {5, 6},
      {.boundary = Boundary::mirror},
      {.by = {"f", "w", "drive"}, .steps = 4, .feed = {{"f", "g"}}},
      {3}};
  filler.add_field("f", 2);
  filler.add_field("g", 2);
  filler.add_field("w", 4, false);
  filler.add_field("out");
  filler.add("drive", {4, 1});
  GradientTrial{stream(), function, {.fastest_first = {1, 2, 3, 0}, .padding = 1, .reversed = 2}}
      .check(1e-6);
}

TEST_F(Gradients, OfAMaximumSeeTheRimOfWhatWasWrittenAtPoints) {
  function = {"u[0] *= 0.9\nu[pins] += 0.125\nmost[step()] max= u[-1] * u[1]",
              {7},
              {},
              {.by = {"u"}, .steps = 3}};
  filler.add_field("u");
  filler.add_points("pins", 1, true);
  filler.add("most", {3, 1});
  function.values["u"].front() = 5;
  GradientTrial{stream(), function}.check(1e-6);
}

TEST_F(Gradients, SeeWhatAStoreToIntegersHasRounded) {
  function = {"count[0] += u[0] > 0.5 ? 1.7 : 0\nu[0] = 0.8 * u + 0.1 * count[1] * u",
              {10},
              {},
              {.by = {"u"}, .steps = 4}};
  filler.add_field("u");
  function.add("count", type_of<std::int16_t>(), {10, 1}, [] { return 0; });
  GradientTrial{stream(), function}.check(1e-6);
}

TEST_F(Gradients, ByHalvesAreSummedInFloat) {
  const Stencil stencil{"next[0] = u[0] + k[0]"};
  TypedArray u{half_type, 1, {}};
  TypedArray k{half_type, 1, {}};
  TypedArray by_k{half_type, 1, {}};
  const Buffer<float> seed{stream(), std::vector{1.0F}};
  const Gradient gradient{stencil,
                          {{"u", u.upload(stream())}, {"k", k.upload(stream())}},
                          {.by = {"k"}, .steps = 3000, .feed = {{"u", "next"}}}};
  run_kernels(stencil, [&] {
    gradient.backward(stream(), {{"u", ArrayView{seed, 1}}}, {{"k", by_k.upload(stream())}});
  });
  by_k.download(stream());
  EXPECT_EQ(by_k.get(0, 0), 3000);  // A half would stop at 2048.
}

}  // namespace
}  // namespace kiln::test
