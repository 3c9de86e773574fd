// Each pass of the stencil compiler: a text goes in, and the program that it leaves comes out.

#include <numeric>

#include "helpers/testing.hpp"
#include "stencil/front/lower.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/transform/recompute.hpp"
#include "stencil/transform/simplify.hpp"
#include "stencil/transform/sums.hpp"

namespace kiln::test {
namespace {

using namespace detail;

ir::Program typed(const std::string& text, Boundary boundary = Boundary::ghost,
                  const Type& element = type_of<float>()) {
  const ir::Program program = lower_text(text, {.name = "s", .boundary = boundary}).program;
  std::vector elements(program.fields.size(), element);
  elements[0] = type_of<float>();
  return assign_types(program, {elements}, false);
}

/// All but its first line.
std::string body(const ir::Program& program) {
  verify(program);
  const std::string text = to_string(program);
  return text.substr(text.find('\n'));
}

Geometry geometry(std::int64_t begin, std::int64_t end) { return {{begin, end}, 10, {10, 10}}; }

ir::Program recompute_all(const ir::Program& program) {
  return drop_plain_temporaries(
      recompute(program, geometry(0, 10), [](const ir::Value&, double, int) { return true; }));
}

TEST(Lowering, SharesEqualValuesAndGivesAFieldAVersionForEachWrite) {
  EXPECT_EQ(
      to_string(typed("square(x) = x * x\nv[0] = square(u[0]) + u * u\nv[0] *= s\ntotal += v[1]",
                      Boundary::wrap)),
      R"(program rank 1, real float32, boundary wrap
  %0 = field u : real
  %1 = multiply %0 %0 : real
  %2 = add %1 %1 : real
  %3 = field v : real
  %4 = update v %2 %3 : real  # v
  %5 = scalar s : scalar
  %6 = multiply %4 %5 : real
  %7 = update v %6 %4 : real  # v
  %8 = read %7 [1] : real
  store v %7
  reduce total add %8
)");
}

TEST(Types, WholeNumbersStayWholeAndPowersOfTwoTakeNoDivision) {
  EXPECT_EQ(body(typed("v[0] = (n[0] + 2 * 3) % 8 / 4", Boundary::ghost, type_of<int>())), R"(
  %0 = whole 6 : whole
  %1 = field n : whole
  %2 = add %1 %0 : whole
  %3 = whole 8 : whole
  %4 = low_bits %2 %3 : whole
  %5 = number 0.25 : real
  %6 = multiply %4 %5 : real
  %7 = field v : real
  %8 = update v %6 %7 : real  # v
  store v %8
)");
}

TEST(LongSums, AreAddedInTheOrderOfMemoryFromTwelveTermsOn) {
  const auto first_addition = [](int terms) {
    std::string text = "v[0] = u[1]";
    for (int term = 1; term < terms; ++term) {
      text += " + u[" + std::to_string(terms + 1 - term) + "]";
    }
    const std::string printed = body(order_long_sums(typed(text), {0, 1, 2}));
    return printed.substr(printed.find("= add"), 13);
  };
  EXPECT_EQ(first_addition(11), "= add %1 %2 :");
  EXPECT_EQ(first_addition(12), "= add %1 %12 ");
}

TEST(PlainTemporaries, AreDroppedAndLeaveTheirNames) {
  EXPECT_EQ(
      body(drop_plain_temporaries(typed("v[0] = 0\nidle = u[3]\ns = -u\nt = s * s\nv[0] = t[1]"))),
      R"(
  %0 = whole 0 : whole
  %1 = field v : real
  %2 = to_real %0 : real
  %3 = update v %2 %1 : real  # v
  %4 = field u : real
  %5 = negate %4 : real  # s
  %6 = multiply %5 %5 : real
  %7 = temporary %6 : real  # t
  %8 = read %7 [1] : real
  %9 = update v %8 %3 : real  # v
  store v %9
)");
}

TEST(Recompute, ShiftsAnExpressionAndWrapsItsIndex) {
  EXPECT_EQ(body(recompute_all(typed("t = u[1] * index(0)\nv[0] = t[2]", Boundary::wrap))), R"(
  %0 = field u : real
  %1 = read %0 [3] : real
  %2 = index 0 : whole
  %3 = whole 2 : whole
  %4 = add %2 %3 : whole
  %5 = extent 0 : whole
  %6 = modulo %4 %5 : whole
  %7 = multiply %1 %6 : real  # t
  %8 = field v : real
  %9 = update v %7 %8 : real  # v
  store v %9
)");
}

TEST(Recompute, LeavesWhatWouldNotFollowItsRule) {
  const ir::Program program = typed("t = u[1] - u\nv[0] = t[2]", Boundary::reflect);
  EXPECT_EQ(body(recompute_all(program)), body(program));
}

TEST(Recompute, TakesWhatIsNeededBeyondTheGrid) {
  const ir::Program program = typed("t = -u[1]\nv[0] = t[-1]");
  EXPECT_EQ(body(recompute_beyond_edges(program, geometry(1, 10))), body(program));
  EXPECT_EQ(body(drop_plain_temporaries(recompute_beyond_edges(program, geometry(0, 10)))), R"(
  %0 = field u : real
  %1 = negate %0 : real  # t
  %2 = field v : real
  %3 = update v %1 %2 : real  # v
  store v %3
)");
}

TEST(Reciprocals, ReplaceADivisionUnlessItsRoundingCouldJump) {
  EXPECT_THAT(body(multiply_by_reciprocals(typed("v[0] = u[0] / n"))), HasSubstr(R"(
  %2 = whole 1 : whole
  %3 = divide %2 %0 : real
  %4 = multiply %1 %3 : real
)"));
  for (const char* text :
       {"v[0] = floor(1 + u[0] / n)", "v[0] = u[0] / n > 1", "v[0] = n / u[0]"}) {
    EXPECT_EQ(body(multiply_by_reciprocals(typed(text))), body(typed(text)));
  }
}

class Sums : public ::testing::Test {
 protected:
  std::optional<WeightedSum> sum_of(const std::string& expression) {
    program = multiply_by_reciprocals(typed("v[0] = " + expression));
    return WeightedSum::of(
        program, program[program.stores[0].value].operands[0],
        static_cast<ir::Id>(std::ranges::find(program.values, ir::Op::field, &ir::Value::op) -
                            program.values.begin()));
  }

  std::vector<double> weights_of(const std::string& expression,
                                 const std::vector<double>& scalars = {}) {
    const std::optional<WeightedSum> sum = sum_of(expression);
    return sum ? sum->weights(program, scalars) : std::vector<double>{};
  }

  bool can_be_reordered(const std::string& expression) {
    const std::optional<WeightedSum> sum = sum_of(expression);
    return sum && sum->can_be_reordered(program);
  }

  ir::Program program;
};

TEST_F(Sums, HaveTheSameWeightsHoweverTheyAreSpelled) {
  EXPECT_THAT(weights_of("0.5*u[0] + 0.25*u[1] - 0.25*u[2]"), ElementsAre(0.5, 0.25, -0.25));
  EXPECT_THAT(weights_of("(u[0] + u[0] - (-u[1] + u[2])) / 4"), ElementsAre(0.5, 0.25, -0.25));
  EXPECT_THAT(weights_of("u[0] + s * (u[1] - u[2] - 2*u[0])", {0.25}),
              ElementsAre(0.5, 0.25, -0.25));
  for (const char* other : {"u[0] + 1", "u[0] * u[1]", "u[0] + w[0]", "index(0) * u[0]"}) {
    EXPECT_THAT(weights_of(other), IsEmpty()) << other;
  }
}

TEST_F(Sums, KeepTheirTotalWhenTheirWeightsAreRounded) {
  const std::vector<double> weights = weights_of("(u[0] + u[1] + u[2] + u[3] + u[4] + u[5]) / 6");
  EXPECT_EQ(std::accumulate(weights.begin(), weights.end(), 0.0), 1);
  EXPECT_THAT(weights, ::testing::Each(::testing::DoubleNear(1.0 / 6, 1e-7)));
}

TEST_F(Sums, AreNotReorderedWhereASmallChangeWouldBeLost) {
  EXPECT_TRUE(can_be_reordered("u[0] + 0.25 * (u[-1] + u[1] - 2*u[0])"));
  EXPECT_FALSE(can_be_reordered("u[0] + 1e-5 * (u[-1] + u[1] - 2*u[0])"));
  EXPECT_FALSE(can_be_reordered("u[0] + dt * (u[-1] + u[1] - 2*u[0])"));
}

TEST(Verifier, FindsAValueOfTheWrongTypeOrOutOfOrder) {
  ir::Program program = typed("v[0] = -u[0]");
  program.values[1].type = ir::ValueType::whole;
  EXPECT_ERROR(Error, "value %1 has the wrong type", verify(program));
  program.values[1].operands = {2};
  EXPECT_ERROR(Error, "value %1 comes before an operand", verify(program));
}

}  // namespace
}  // namespace kiln::test
