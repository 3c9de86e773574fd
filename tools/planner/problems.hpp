#pragma once

#include <kiln/kiln.hpp>

// The time loops that the planner is fitted to, and tried on.
namespace kiln::planner {

struct Problem {
  std::string text;  ///< The name of a file in texts/ or among the benchmarks.
  bool is_double = false;
  Boundary boundary = Boundary::ghost;
  std::vector<std::int64_t> shape{};

  bool operator==(const Problem&) const = default;
};

/// As in "star2d5 float ghost 512x640".
std::string to_string(const Problem& problem);
/// Parses what `to_string` gives. Throws `std::runtime_error` for anything else.
Problem to_problem(const std::string& words);

/// Draws problems of every text in turn, with random types, rules and shapes. A seed gives the same
/// problems on any machine.
std::vector<Problem> draw_problems(unsigned seed, std::size_t count);

/// A problem's stencil with its arguments.
class Instance {
 public:
  /// Its series have rows for so many steps.
  static constexpr std::int64_t max_steps = 4096;

  /// Without a stream its arrays are not allocated, so it can only be planned.
  explicit Instance(const Problem& problem, std::optional<StreamRef> stream = {});

  const BoundStencil& step() const { return step_; }
  const Feed& feed() const { return feed_; }
  /// Gives its fields their first, random values again.
  void reset(StreamRef stream) const;

 private:
  AnyArrayView make(const Type& element, const Extents& shape);
  AnyArrayView make_points(const std::string& name);
  std::vector<StencilArgument> make_arguments();

  Problem problem_;
  std::optional<StreamRef> stream_;
  Stencil stencil_;
  Feed feed_;
  std::vector<Buffer<char>> memory_;
  std::size_t arrays_ = 0;
  std::vector<BoundStencil> fills_;
  BoundStencil step_;
};

}  // namespace kiln::planner
