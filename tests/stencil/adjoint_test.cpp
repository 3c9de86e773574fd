// The adjoint of one step, run by the interpreter, against differences of the step.

#include "stencil/adjoint/adjoint.hpp"

#include "stencil/adjoint/checkpoints.hpp"
#include "stencil/random_function.hpp"

namespace kiln::test {
namespace {

using detail::AdjointText;
using Role = detail::AdjointArgument::Role;

detail::StepFunction step_of(const HostFunction& function) {
  detail::StepFunction step{function.program(), function.box(), function.grid};
  step.program.is_double = true;
  for (detail::ir::Field& field : step.program.fields) {
    field.element = detail::ir::element_of(function.arguments.at(field.name).element);
  }
  apply_feed(step, function.loop.feed, std::vector(step.program.fields.size(), 1));
  return step;
}

/// Runs one text, on `known` and on zeros for all that is new.
void interpret(const AdjointText& text, const HostFunction& step, const NamedNumbers& seeds,
               NamedNumbers& known) {
  HostFunction adjoint{text.text, step.grid, text.options};
  adjoint.loop.box = Box{Shape(step.grid.size()), step.grid};
  Shape cells = step.grid;
  cells.push_back(1);
  for (const auto& [name, argument] : text.arguments) {
    const std::string own = name.substr(name.find('_') + 1);
    const Role role = argument.role;
    if (role == Role::field || role == Role::scalar) {
      adjoint.arguments[name] = step.arguments.at(own);
      adjoint.values[name] = step.values.at(own);
      continue;
    }
    const Shape shape =
        role == Role::scalar_terms ? Shape{1, 1}
        : role == Role::number || role == Role::reduction_seed || role == Role::last_step ? Shape{}
                                                                                          : cells;
    adjoint.add(name, role == Role::version ? step.arguments.at(own).element : type_of<double>(),
                shape, [] { return 0; });
    adjoint.values[name] = name.starts_with("seed_") ? seeds.at(own)
                           : known.contains(name)    ? known.at(name)
                                                     : adjoint.values[name];
  }
  for (const auto& [name, values] : adjoint(adjoint.values)) {
    known[name] = values;
  }
}

/// With random seeds for all the results, unless some are given.
NamedNumbers gradients_of(const HostFunction& function, NamedNumbers& seeds) {
  const detail::StepFunction step = step_of(function);
  std::mt19937 random{1};
  NamedNumbers drawn;
  for (const detail::ir::Store& store : step.program.stores) {
    drawn[step.program.fields[store.field].name].resize(count_of(function.grid));
  }
  for (const detail::ir::Reduction& reduction : step.program.reductions) {
    drawn[reduction.name].resize(1);
  }
  for (auto& [name, seed] : drawn) {
    std::ranges::generate(seed, [&] { return std::uniform_real_distribution{-1.0, 1.0}(random); });
  }
  seeds = seeds.empty() ? drawn : seeds;
  std::set<std::string> seeded;
  std::ranges::transform(seeds, std::inserter(seeded, seeded.end()),
                         [](const auto& each) { return each.first; });
  NamedNumbers known;
  for (const AdjointText& text :
       write_adjoint(step, {function.loop.by.begin(), function.loop.by.end()}, seeded)) {
    interpret(text, function, seeds, known);
  }
  NamedNumbers gradients;
  for (const std::string& name : function.loop.by) {
    const std::string key = (function.arguments.at(name).shape.empty() ? "sums_" : "d_") + name;
    gradients[name] =
        known.contains(key) ? known.at(key) : Numbers(function.values.at(name).size());
  }
  return gradients;
}

void expect_true_gradients(const HostFunction& function) {
  SCOPED_TRACE(function.description());
  NamedNumbers seeds;
  for (const auto& [name, gradient] : gradients_of(function, seeds)) {
    function.expect_gradient(seeds, name, gradient, 1e-6);
  }
}

/// On one row of cells, by all its fields that are read.
HostFunction on_row(const std::string& text, const NamedNumbers& fields) {
  const auto length = std::ssize(fields.begin()->second);
  HostFunction function{text, {length}};
  for (const detail::ir::Field& field : function.program().fields) {
    function.add(field.name, type_of<double>(), {length, 1}, [] { return 0; });
    if (fields.contains(field.name)) {
      function.values[field.name] = fields.at(field.name);
      function.loop.by.push_back(field.name);
    }
  }
  return function;
}

Numbers gradient_of_sum(const std::string& text, const Numbers& x) {
  NamedNumbers seeds{{"total", {1}}};
  return gradients_of(on_row(text, {{"x", x}}), seeds).at("x");
}

class RandomAdjoints : public ::testing::TestWithParam<unsigned> {};

TEST_P(RandomAdjoints, MatchDifferences) {
  for (unsigned seed = 15 * GetParam(); seed < 15 * (GetParam() + 1); ++seed) {
    SCOPED_TRACE(seed);
    expect_true_gradients(random_scheme(seed, type_of<double>()));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomAdjoints, ::testing::Range(0U, 40U));

TEST(Adjoint, EveryOperationHasItsTrueDerivative) {
  const NamedNumbers fields{{"a", {0.31, 0.83, -0.47, 0.64}},
                            {"b", {0.72, 0.24, 0.35, -0.41}},
                            {"c", {0.9, 0.5, 0.6, 0.7}}};
  for (const detail::ir::Operation& row : detail::ir::operations()) {
    const std::string name{row.name};
    if (row.spelling.empty() || row.apply == nullptr || name.ends_with("gamma")) {
      continue;
    }
    const bool needs_positive = name.starts_with("log") || name.ends_with("sqrt") || name == "pow";
    std::vector<std::string> operands{name == "acosh"  ? "2 + a[0]"
                                      : needs_positive ? "1 + a[0]"
                                                       : "a[0]",
                                      "b[0]", "c[0]"};
    operands.resize(row.operands);
    expect_true_gradients(on_row(
        "out[0] = " + (row.spelling == "()" ? fmt::format("{}({})", name, fmt::join(operands, ", "))
                       : row.spelling == "?" ? "a[0] > 0 ? b[0] : c[0]"
                       : row.operands == 1   ? fmt::format("{}a[0]", row.spelling)
                                             : fmt::format("a[0] {} b[0]", row.spelling)),
        fields));
  }
  expect_true_gradients(
      on_row("out[0] = a[0]**3 + b[0]**-2 + c[0]**0 + real(a) * conj(b) + imag(c)", fields));
}

TEST(Adjoint, FollowsItsRulesAtKinks) {
  EXPECT_THAT(gradient_of_sum("total += abs(x[0])", {-2, 0, 2}), ElementsAre(-1, 0, 1));
  EXPECT_THAT(gradient_of_sum("total += max(x[0], 1)", {0, 1, 2}), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(gradient_of_sum("total += clamp(x[0], 0, 1)", {-1, 0, 1, 2}),
              ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(gradient_of_sum("total max= x[0]", {3, 1, 3, 2}), ElementsAre(0.5, 0, 0.5, 0));
  EXPECT_THAT(gradient_of_sum("total += floor(x[0]) + (x > 1)", {1, 1.5}), ElementsAre(0, 0));
}

TEST(Adjoint, WhatAStepDoesNotUseAddsNothing) {
  EXPECT_THAT(gradient_of_sum("total += x[0] > 0 ? sqrt(x) : 0", {-1, 0, 4}),
              ElementsAre(0, 0, 0.25));
  EXPECT_THAT(gradient_of_sum("total += sqrt(max(x[0], 0))", {-1, 4}), ElementsAre(0, 0.25));
  EXPECT_THAT(gradient_of_sum("total += x[1] * x[1]", {NAN, 1, 2}), ElementsAre(0, 2, 4));
}

TEST(Adjoint, ReachesATemporaryBeyondTheGrid) {
  EXPECT_THAT(gradient_of_sum("t = x[-1] * index(0)\ntotal += t[1]", {1, 1, 1}),
              ElementsAre(1, 2, 3));
}

TEST(Adjoint, NamesWhatHasNoDerivativeOnlyIfItIsNeeded) {
  EXPECT_ERROR(StencilError, ":2:10: Kiln has no derivative of tgamma",
               gradient_of_sum("t = x[0]\ntotal += tgamma(t)", {1}));
  EXPECT_THAT(gradient_of_sum("total += x[0] * tgamma(floor(x))", {4.5}), ElementsAre(6));
}

TEST(Adjoint, TurnsAWeightedSumIntoOneOfOneTemporary) {
  HostFunction function =
      on_row("next[0] = 0.5 * u[-1] + 0.25 * (u[1] - u[2])", {{"u", {1, 2, 3, 4}}});
  function.options.boundary = Boundary::wrap;
  const std::vector<AdjointText> texts = write_adjoint(step_of(function), {"u"}, {"next"});
  ASSERT_EQ(texts.size(), 1);
  EXPECT_THAT(detail::lower_text(texts[0].text, texts[0].options).intermediates,
              testing::SizeIs(1));
  EXPECT_FALSE(texts[0].arguments.contains("old_u"));
}

/// Follows a reversal, and gives the steps that it takes without recording them.
std::int64_t repeats_of(const detail::CheckpointPlan& plan) {
  std::map<std::int64_t, std::int64_t> held;
  for (std::int64_t number = 0; number <= plan.kept(); ++number) {
    held[number] = number * plan.segment * plan.block;
  }
  std::int64_t now = -1;
  std::int64_t end = plan.steps;
  std::int64_t repeats = 0;
  reverse(plan,
          {[&](std::int64_t number, std::int64_t step) { EXPECT_EQ(now = held.at(number), step); },
           [&](std::int64_t steps) { now += steps, repeats += steps; },
           [&](std::int64_t number) {
             EXPECT_TRUE(number > plan.kept() && number <= plan.kept() + plan.spares);
             held[number] = now;
           },
           [&](std::int64_t first, std::int64_t steps) {
             EXPECT_TRUE(first == now && steps <= plan.block && first + steps == end);
             end = first;
           }});
  EXPECT_EQ(end, 0);
  return repeats;
}

TEST(Checkpoints, RepeatTheFewestStepsWithinASegment) {
  constexpr std::size_t most = 40;
  std::vector<std::int64_t> fewer(most + 1, 1 << 20);  // With one checkpoint less, by steps.
  fewer[1] = 0;
  for (std::int64_t spares = 0; spares < 5; ++spares) {
    std::vector<std::int64_t> least(most + 1);
    for (std::size_t steps = 2; steps <= most; ++steps) {
      least[steps] = 1 << 20;
      for (std::size_t first = 1; first < steps; ++first) {
        least[steps] = std::min(
            least[steps], static_cast<std::int64_t>(first) + least[first] + fewer[steps - first]);
      }
      const auto count = static_cast<std::int64_t>(steps);
      EXPECT_EQ(repeats_of({count, 1, count, spares}), least[steps]) << steps << " " << spares;
    }
    fewer = least;
  }
}

TEST(Checkpoints, FitEveryBudgetAndRepeatLessWithMore) {
  for (const std::int64_t steps : {2, 7, 100, 2000}) {
    std::int64_t before = steps * steps;
    for (std::size_t bytes = steps > 100 ? 30 : 10; bytes < 3000; bytes *= 2) {
      const detail::CheckpointPlan plan = detail::plan_checkpoints(steps, {20, 10}, bytes);
      EXPECT_LE((20 * (plan.kept() + plan.spares)) + (10 * plan.block), bytes);
      EXPECT_LE(repeats_of(plan), std::exchange(before, repeats_of(plan)));
    }
    EXPECT_EQ(before, 0);
  }
  const detail::CheckpointPlan roomy = detail::plan_checkpoints(2000, {20, 10}, {});
  EXPECT_EQ(repeats_of(roomy), 0);
  EXPECT_LE((2 * roomy.kept()) + roomy.block, 2 * std::sqrt(2 * 2000));
}

}  // namespace
}  // namespace kiln::test
