#pragma once

#include <fmt/format.h>

#include <random>

#include "kiln/stencil.hpp"

namespace kiln::test {

/// Writes a random text with stages and functions. Its values stay near 1, and no rounding error
/// can change which way a choice goes.
///
/// `a` and `b` are updated in place, `next` is to feed `u`, and `k` and the bytes `mask` are read.
class SchemeWriter {
 public:
  SchemeWriter(std::mt19937& random, std::size_t rank, int reach)
      : random_{random}, rank_{rank}, reach_{reach} {}

  std::string write() {
    text_ = fmt::format("slope(f) = f{} - f{}\n", offsets(), offsets());
    text_ += fmt::format(
        "pair(f, g) = {{\n  s = 0.5 * (f + g{})\n  s -= k{} / 3\n  0.5 * s{},\n  max(s, f, "
        "-0.5)\n}}\n",
        offsets(), here(), offsets());
    text_ +=
        fmt::format("t0 = {} + 0 * (a{here} + b{here} + u{here} + k{here} + mask{here} + rate)\n",
                    expression(1), fmt::arg("here", here()));
    temporaries.emplace_back("t0");
    for (std::size_t count = 1 + pick(rank_ == 3 ? 3 : 5); count > 0; --count) {
      add_statement();
    }
    write_field("next", "=");
    if (pick(4) == 0) {
      text_ += fmt::format("total += {}; most max= next{}\n", expression(1), offsets());
    }
    return text_;
  }

  std::vector<std::string> temporaries;

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }

  std::string here() const { return fmt::format("[{}]", fmt::join(std::vector<int>(rank_), ",")); }

  std::string offsets() {
    std::vector<int> all(rank_);
    for (std::size_t count = 1 + (pick(3) / 2); count > 0; --count) {
      all[pick(rank_)] =
          (pick(2) == 0 ? -1 : 1) * static_cast<int>(1 + pick(static_cast<std::size_t>(reach_)));
    }
    return fmt::format("[{}]", fmt::join(all, ","));
  }

  std::string name() {
    const std::size_t count = temporaries.size();
    if (count > 0 && pick(2) == 0) {
      return temporaries[count - 1 - pick(std::min<std::size_t>(count, 3))];
    }
    const std::string field = std::array{"a", "b", "u", "u", "k"}.at(pick(5));
    return field == target_ ? "k" : field;
  }

  std::string leaf() {
    switch (std::string own = name(); pick(10)) {
      case 0: return own;
      case 1: return fmt::format("(index({0}) / extent({0}))", pick(rank_));
      case 2: return fmt::format("slope({})", own);
      case 3: return fmt::format("slope({} * rate)", own);
      case 4: return "mask" + offsets();
      default: return own + offsets();
    }
  }

  std::string expression(int depth) {
    if (depth == 0) {
      return leaf();
    }
    const std::string left = expression(depth - 1);
    const std::string right = expression(static_cast<int>(pick(static_cast<std::size_t>(depth))));
    constexpr std::array forms{"(0.5 * ({} + {}))",      "(({} - {}) / 3)",
                               "(0.5 * {} * {})",        "({} / (2 + {}**2))",
                               "clamp({}, -1, abs({}))", "(index(0) % 3 == 1 ? {} : {})"};
    return fmt::format(fmt::runtime(forms.at(pick(forms.size()))), left, right);
  }

  void write_field(const std::string& field, std::string_view assignment) {
    target_ = field;
    text_ += fmt::format("{}{} {} 0.5 * {}\n", field, here(), assignment, expression(2));
    target_.clear();
  }

  void add_statement() {
    const std::string fresh = fmt::format("t{}", temporaries.size());
    switch (pick(8)) {
      case 0:
      case 1:
      case 2:
        write_field(pick(2) == 0 ? "a" : "b", std::array{"=", "+=", "-=", "*="}.at(pick(4)));
        return;
      case 3:
        text_ += fmt::format("{0}, other_{0} = pair({1}, {2})\n", fresh, name(), leaf());
        temporaries.push_back("other_" + fresh);
        break;
      case 4: text_ += fmt::format("{} = (mask + index({})) % 2\n", fresh, pick(rank_)); break;
      case 5: text_ += fmt::format("{} -= {}\n", temporaries.back(), expression(1)); return;
      default: text_ += fmt::format("{} = {}\n", fresh, expression(2));
    }
    temporaries.push_back(fresh);
  }

  std::mt19937& random_;
  std::size_t rank_;
  int reach_;
  std::string text_;
  std::string target_;  ///< Whose neighbours the statement may not read.
};

}  // namespace kiln::test
