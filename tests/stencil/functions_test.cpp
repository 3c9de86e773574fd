// The notation of stages and functions: what is accepted, and what is said of the rest.

#include <fmt/core.h>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

/// Functions `f1` to `fN`, each of which calls the one before `calls` times.
std::string tower(int height, int calls) {
  std::string text = "f0(x) = x + 1\n";
  for (int level = 1; level <= height; ++level) {
    text +=
        fmt::format(fmt::runtime(calls == 1 ? "f{0}(x) = f{1}(x)\n" : "f{0}(x) = f{1}(f{1}(x))\n"),
                    level, level - 1);
  }
  return text + fmt::format("v[0] = f{}(u[0])", height);
}

TEST(Functions, ErrorsGiveLineColumnAndCause) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"f(x) = x[1]\nu[0] += f(u)",
            "1:8: this statement writes u, so it cannot read its neighbours; use a temporary"},
           {"f(x) = x[1]\nu[0] += f(2 * u)", "1:8: this statement writes u"},
           {"f() = { t = u; t[1] }\nu[0] = f()", "1:16: this statement writes u"},
           {"f(x) = g(x)\ng(x) = f(x)\nv[0] = u[0]", "calls itself, but there is no recursion"},
           {"f(x) = x\nf(y) = y\nv[0] = u[0]", "2:1: the function f is already defined on line 1"},
           {"f(x, x) = x\nv[0] = u[0]", "1:6: f has two parameters named x"},
           {"f(x) = x\nv[0] = f(u[0], 1)", "2:8: f takes 1 argument, but has 2"},
           {"f(x) = { v[0] = x; x }\nw[0] = f(1)", "1:10: f cannot write a field or reduce"},
           {"f(x) = { s += x; s }\nw[0] = f(1)", "1:10: s is read before it is assigned"},
           {"f(x) = { t = x }\nw[0] = f(1)", "1:16: expected the value of f, which ends its body"},
           {"f(x) = {\n x\nw[0] = f(1)", "3:1: expected '}' to close the '{' at 1:8"},
           {"f(x) = {\n g(y) = y\n x }", "2:2: g cannot be defined inside f"},
           {"f(x) = x * t\nt = 2\nv[0] = f(1)",
            "1:12: t is a temporary of line 2, but a function sees only fields and scalars"},
           {"f(x) = x, x\nv[0] = 1 + f(1)", "2:12: f gives 2 values where one is wanted"},
           {"f(x) = x, x\nv[0] = f(1)",
            "2:1: 1 name is assigned here, but the right side gives 2 values"},
           {"a, b = u[0]", "1:1: 2 names are assigned here, but the right side gives 1 value"},
           {"v(0) = 1", "1:3: expected the name of a parameter"},
           {"f(x) = x\nv[0] = f(u)[1]", "2:12: only a name takes offsets"},
           {"t = u[0]\nv[0] = t[0](1)", "2:8: t has no components: it is a temporary"},
           {"t -= u[0]\nv[0] = t", "1:1: t is read before it is assigned"},
           {"u += u[1]", "To update a field, write it with offsets of zero"},
           {"f(a) = {\n t = a[1]\n - a\n t }\nv[0] = f(u)",
            "3:2: this would be the value of f, but more follows"},
           {"f(a) = { return a }\nv[0] = f(u)", "1:10: there is no return"},
           {"f(a) = (a, a)\nv[0] = 1", "several values take no parentheses"},
           {"next = u[1,0]", "as in next[0,0] = ..."},
           {"v[0] = max()", "max takes 1 argument, but has 0"},
           {tower(40, 1), "calls nest more than 32 deep"},
           {tower(30, 2), "with its functions expanded, the text has more than 200000 terms"}}) {
    EXPECT_ERROR(StencilError, message, Stencil(text, {.name = "s"})) << text.substr(0, 80);
  }
}

TEST(Functions, AnErrorInABodyListsTheCallsThatLedThere) {
  EXPECT_ERROR(
      StencilError,
      "s:1:12: x has 1 offset here but v has 2 on line 3\n"
      "  in inner, called at s:2:16\n"
      "  in outer, called at s:3:10",
      Stencil("inner(x) = x[1]\nouter(y) = 2 * inner(y)\nv[0,0] = outer(u)", {.name = "s"}));
}

TEST(Functions, ANameIsAFieldIfItReachesOffsetsThroughAnyCalls) {
  const Stencil stencil{
      "inner(x) = x[1] * g[0] * c\nouter(y, z) = inner(y) * z\nidle(x) = h[0] * d\nt = outer(u, "
      "s)\nv[0] = outer(t, 1) + inner(-t) + inner(t * t)"};
  EXPECT_THAT(stencil.fields(), ElementsAre("g", "u", "v"));
  EXPECT_THAT(stencil.scalars(), ElementsAre("c", "s"));
  EXPECT_THAT(stencil.intermediates(), ElementsAre("t", "inner.x", "inner.x.2"));
}

TEST(Functions, ALineThatEndsInAnOperatorOrCommaGoesOn) {
  EXPECT_EQ(Stencil{"a, b =\n u[0] + # more\n\n 1,\r\n u > 0 ?\n 2 :\n 3\nv[0] = a * b"}.ir(),
            Stencil{"a, b = u[0] + 1, u > 0 ? 2 : 3\nv[0] = a * b"}.ir());
}

TEST(Functions, WarnOfATemporaryThatIsNeverReadAndOfARuleThatMeetsNone) {
  const CapturedLog log;
  const Stencil stencil{"f(a) = {\n t = a[1]\n - a[-1]\n}\nv[0] = f(u) + f(w)",
                        {.name = "s", .boundaries = {{"f.a", {{Boundary::odd}}}}}};
  EXPECT_EQ(log.count("s:2:2: f never reads t"), 1);
  EXPECT_EQ(log.count("the rule for f.a applies to nothing"), 1);
}

TEST(Comparisons, WarnOnlyWhenTheyAreChained) {
  const CapturedLog log;
  const Stencil chained{"v[0] = 0 < u[0] <= 1", {.name = "s"}};
  EXPECT_EQ(chained.ir(), Stencil{"v[0] = (0 < u[0]) <= 1"}.ir());
  const Stencil unchained{"v[0] = 0 < u[0] && u < 1 == 1"};
  EXPECT_EQ(
      log.count(
          "s:1:17: a < b <= c means (a < b) <= c, as in C; to test both, write a < b && b <= c"),
      1);
  EXPECT_EQ(log.count("as in C"), 1);
}

TEST(Boundaries, ByNameMustNameAFieldOrATemporary) {
  const auto with = [](const std::string& name, std::size_t count) {
    return Stencil{"g(f) = f[1,0]\nt = g(2 * u)\nv[0,0] = t[0,1] * s + u[0,0]",
                   {.boundaries = {{name, std::vector<AxisBoundary>(count, {Boundary::odd})}}}};
  };
  EXPECT_THAT(with("f", 1).ir(), HasSubstr("odd,odd : real  # g.f"));
  EXPECT_EQ(with("g.f", 2).ir(), with("f", 1).ir());
  EXPECT_ERROR(ArgumentError, "names s, which is no field or temporary", with("s", 1));
  EXPECT_ERROR(ArgumentError, "names w, which is no field or temporary", with("w", 1));
  EXPECT_ERROR(ArgumentError, "has 3 rules for t", with("t", 3));
}

}  // namespace
}  // namespace kiln::test
