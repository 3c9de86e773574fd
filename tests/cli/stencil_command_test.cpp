#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

using ::testing::FieldsAre;

class StencilLevels : public ::testing::Test {
 protected:
  StencilLevels() { folder.write("flux.stencil", text); }

  Outcome kiln(const std::string& arguments) const {
    return run("KILN_ARCH=sm_90 kiln stencil " + arguments, folder.path());
  }

  Stencil stencil(StencilOptions options = {}) const {
    options.name = "flux.stencil";
    return Stencil{text, options};
  }

  const std::string text = "flux = u[0,1] - u[1,0]\nv[0,0] = flux - flux[-1,-1]\n";
  TemporaryFolder folder;
};

TEST_F(StencilLevels, EmitPrintsTheProgramOrTheSchedule) {
  EXPECT_THAT(kiln("flux.stencil --emit ir"), FieldsAre(0, stencil().ir(), ""));
  EXPECT_THAT(kiln("flux.stencil --emit schedule"), FieldsAre(0, stencil().schedule(), ""));
  EXPECT_THAT(kiln("flux.stencil --emit ir --dtype f64 -o flux.ir"), FieldsAre(0, "", ""));
  EXPECT_EQ(read_text(folder / "flux.ir"), stencil().ir(type_of<double>()));
  EXPECT_EQ(kiln("flux.stencil --emit ir --json").status, 2);
}

TEST_F(StencilLevels, TheElementAndTheArithmeticAreGiven) {
  EXPECT_THAT(
      kiln("flux.stencil --dtype u8 --arithmetic f64"),
      FieldsAre(0, stencil({.arithmetic = type_of<double>()}).source(type_of<std::uint8_t>()), ""));
  EXPECT_THAT(kiln("flux.stencil --dtype c64 --emit ir").output, HasSubstr("store v.imag"));
  EXPECT_THAT(kiln("flux.stencil --dtype f8"), FieldsAre(2, "", HasSubstr("bf16")));
  EXPECT_EQ(kiln("flux.stencil --arithmetic f16").status, 2);
}

TEST_F(StencilLevels, RulesAreGivenForAllOrByName) {
  using enum Boundary;
  EXPECT_EQ(kiln("flux.stencil --boundary odd").output, stencil({.boundary = odd}).source());

  const Stencil mixed =
      stencil({.boundary = wrap, .boundaries = {{"u", {{odd}}}, {"flux", {{nearest}, {mirror}}}}});
  const std::string rules = "--boundary wrap --boundaries u=odd --boundaries flux=nearest,mirror";
  EXPECT_THAT(kiln(rules + " flux.stencil"), FieldsAre(0, mixed.source(), ""));
  EXPECT_NE(mixed.source(), stencil({.boundary = wrap}).source());
}

TEST_F(StencilLevels, AMalformedRuleIsWrongUse) {
  for (const auto& [rules, message] : {std::pair{"odd", "takes NAME=RULE"},
                                       {"=odd", "takes NAME=RULE"},
                                       {"u=even", "\"even\", but must be one of ghost, reflect"},
                                       {"u=odd,", "\"\", but must be one of"},
                                       {"u=odd --boundaries u=wrap", "names u twice"}}) {
    EXPECT_THAT(kiln(std::string{"flux.stencil --boundaries "} + rules),
                FieldsAre(2, "", HasSubstr(message)));
  }
}

TEST_F(StencilLevels, ARuleThatDoesNotFitTheTextIsBadInput) {
  EXPECT_THAT(kiln("flux.stencil --boundaries absent=odd"), FieldsAre(1, "", HasSubstr("absent")));
  EXPECT_THAT(kiln("flux.stencil --boundaries flux=odd,odd,odd"),
              FieldsAre(1, "", HasSubstr("flux")));
}

TEST_F(StencilLevels, AWarningGoesToTheStandardError) {
  folder.write("chain.stencil", "\nv[0] = 0 < u[0] < 1");
  const Outcome outcome = kiln("chain.stencil --emit ir");
  EXPECT_THAT(outcome, FieldsAre(0, ::testing::Not(HasSubstr("warning")),
                                 HasSubstr("kiln: warning: chain.stencil:2:")));
}

}  // namespace
}  // namespace kiln::test
