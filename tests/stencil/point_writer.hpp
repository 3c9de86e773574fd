#pragma once

#include <fmt/format.h>

#include <random>

#include "kiln/stencil.hpp"

namespace kiln::test {

/// Writes a scheme of one of four kinds, with statements of points and series between its own.
class PointWriter {
 public:
  PointWriter(std::mt19937& random, std::size_t rank, std::size_t kind, bool is_complex)
      : random_{random}, rank_{rank}, is_complex_{is_complex} {
    const std::string here = offsets(true);
    readable_ = {"u"};
    if (kind == 0) {
      add("next", fmt::format("= (u{} + u{} + 2 * u) / 4", offsets(), offsets()));
    } else if (kind == 1) {
      readable_.emplace_back("previous");
      add("next",
          fmt::format("= (u{} - previous{} + m{} * u{}) / 2", offsets(), here, here, offsets()));
      feed["previous"] = "u";
    } else if (kind == 2) {
      writable_ = readable_ = {"u", "v"};
      add("u", fmt::format("+= (v - v{}) / 2 + drive[step()]", offsets()));
      add("v", fmt::format("-= (u{} - u) / 2", offsets()));
    } else {
      text = fmt::format("t = u{} - u * (step() % 2)\n", offsets());
      add("next", fmt::format("= (t{} + u) / 2", offsets()));
    }
    add_extras(2);
    if (kind != 2) {
      feed["u"] = "next";
    }
  }

  std::string text;
  Feed feed;
  bool can_fuse = true;

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }
  const std::string& any_of(const std::vector<std::string>& names) {
    return pick(2) == 0 ? names.back() : names[pick(names.size())];
  }

  std::string offsets(bool is_zero = false) {
    std::vector<int> all(rank_);
    all[pick(rank_)] = is_zero ? 0 : pick(2) == 0 ? -1 : 1;
    return fmt::format("[{}]", fmt::join(all, ","));
  }

  void add(const std::string& field, const std::string& rest) {
    add_extras(pick(2));
    text += fmt::format("{}{} {}\n", field, offsets(true), rest);
    readable_.push_back(field);
    writable_.push_back(field);
  }

  void add_extras(std::size_t rounds) {
    for (; rounds > 0; --rounds) {
      if (!writable_.empty()) {
        add_scatter(any_of(writable_));
      }
      add_series(any_of(readable_), ++count_);
    }
  }

  void add_scatter(const std::string& field) {
    const std::size_t kind = pick(14);
    can_fuse = can_fuse && kind != 0;
    text += kind == 0   ? fmt::format("{0}[sources] += ({0}[sources] - {1}[sources]) / 8\n", field,
                                      any_of(readable_))
            : kind < 6  ? fmt::format("{}[sources] += wavelet[step()]\n", field)
            : kind < 9  ? fmt::format("{}[sources] -= wavelet[step()] * m[sources]\n", field)
            : kind < 12 ? fmt::format("{}[pins] = level[step()] + step() % 3\n", field)
                        : "";
  }

  void add_series(const std::string& field, int number) {
    const std::string real = is_complex_ ? fmt::format("imag({})", field) : field;
    switch (pick(9)) {
      case 0: text += fmt::format("total{}[step()] += {} ** 2\n", number, real); break;
      case 1: text += fmt::format("total{}[step()] max= {}\n", number, real); break;
      case 2: text += fmt::format("time{}[step()] = step() + drive[step()]\n", number); break;
      case 3:
      case 4:
        text += fmt::format("held = {}[receivers]\n", field);
        is_held_ = true;
        break;
      default:
        text += fmt::format("traces{}[step()] = {}[receivers]{}\n", number, field,
                            is_held_       ? " - held"
                            : pick(3) == 0 ? " * m[receivers]"
                                           : "");
    }
  }

  std::mt19937& random_;
  std::size_t rank_;
  bool is_complex_;
  std::vector<std::string> readable_;
  std::vector<std::string> writable_;
  int count_ = 0;
  bool is_held_ = false;
};

}  // namespace kiln::test
