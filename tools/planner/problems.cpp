#include "planner/problems.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <sstream>

#include "planner_texts.hpp"

namespace kiln::planner {
namespace {

constexpr auto text_names =
    std::to_array<std::string_view>({"star2d5",          "star3d7",
                                     "gray_scott",       "box3d27",
                                     "box2d9",           "cahn_hilliard",
                                     "yee_3d",           "conduction",
                                     "seismic_2d",       "allen_cahn_3d",
                                     "box2d25",          "fdtd_2d",
                                     "star3d13",         "membrane",
                                     "red_black",        "acoustic",
                                     "heat_with_source", "upwind",
                                     "conduction_3d",    "perona_malik",
                                     "string",           "cahn_hilliard_rk4",
                                     "star3d25"});

constexpr double least_cells = 1 << 13;
constexpr double most_bytes = 1.5e9;  // For all a problem's fields together.

const std::string& text_of(const std::string& name) {
  for (const auto& [path, text] : planner_texts()) {
    if (path.ends_with("/" + name + ".stencil")) {
      return text;
    }
  }
  throw std::runtime_error{"there is no text named " + name};
}

/// Derives the feed from the names of the fields, which follow one convention in all the texts.
Feed feed_of(const Stencil& stencil) {
  Feed feed;
  for (const std::string& name : stencil.fields()) {
    if (name.ends_with("next")) {
      feed.emplace(name == "next" ? "u" : name.substr(0, name.find('_')), name);
    } else if (name == "previous") {
      feed.emplace(name, "u");
    }
  }
  return feed;
}

/// Draws a shape whose count of cells is log-uniform. Most rows are whole packs.
std::vector<std::int64_t> draw_shape(std::mt19937& random, const Stencil& stencil, bool is_double) {
  const auto uniform = [&] { return static_cast<double>(random()) / 0x1p32; };
  const double most_cells =
      most_bytes / static_cast<double>(stencil.fields().size() * (is_double ? 8 : 4));
  const double cells = least_cells * std::pow(most_cells / least_cells, uniform());
  const double side = std::pow(cells, 1.0 / static_cast<double>(stencil.rank()));
  const double stretch = stencil.rank() > 1 ? std::exp2(1.5 * (uniform() - 0.5)) : 1;
  std::vector<std::int64_t> shape(stencil.rank(), std::llround(side));
  shape.front() = std::llround(side / stretch);
  shape.back() = std::llround(side * stretch);
  shape.back() = random() % 6 == 0 ? shape.back() | 1 : (shape.back() + 3) / 4 * 4;
  return shape;
}

}  // namespace

std::string to_string(const Problem& problem) {
  return fmt::format("{} {} {} {}", problem.text, problem.is_double ? "double" : "float",
                     to_string(problem.boundary), fmt::join(problem.shape, "x"));
}

Problem to_problem(const std::string& words) {
  std::istringstream in{words};
  Problem problem;
  std::string type;
  std::string rule;
  in >> problem.text >> type >> rule;
  problem.is_double = type == "double";
  while (problem.boundary != Boundary::odd && to_string(problem.boundary) != rule) {
    problem.boundary = static_cast<Boundary>(static_cast<int>(problem.boundary) + 1);
  }
  for (std::int64_t extent = 0; in >> extent; in.ignore()) {
    problem.shape.push_back(extent);
  }
  if (to_string(problem) != words || problem.shape.empty()) {
    throw std::runtime_error{"this is no problem: " + words};
  }
  return problem;
}

std::vector<Problem> draw_problems(unsigned seed, std::size_t count) {
  using enum Boundary;
  constexpr std::array rules{ghost, ghost, ghost,   ghost,   wrap,   wrap,
                             wrap,  wrap,  reflect, nearest, mirror, constant};
  std::mt19937 random{seed};
  const std::size_t first = random() % text_names.size();
  std::vector<Problem> problems;
  while (problems.size() < count) {
    Problem problem{std::string{text_names.at((first + problems.size()) % text_names.size())},
                    random() % 5 < 2, rules.at(random() % rules.size())};
    problem.shape = draw_shape(random, Stencil{text_of(problem.text)}, problem.is_double);
    problems.push_back(problem);
  }
  return problems;
}

Instance::Instance(const Problem& problem, std::optional<StreamRef> stream)
    : problem_{problem},
      stream_{stream},
      stencil_{text_of(problem.text), {.name = problem.text, .boundary = problem.boundary}},
      feed_{feed_of(stencil_)},
      step_{stencil_.bind(make_arguments())} {}

void Instance::reset(StreamRef stream) const {
  std::ranges::for_each(fills_, [&](const BoundStencil& each) { each.run(stream); });
}

AnyArrayView Instance::make(const Type& element, const Extents& shape) {
  const std::size_t bytes = AnyArrayView{nullptr, element, shape}.size() * element.size;
  return {stream_ ? memory_.emplace_back(*stream_, bytes).data()
                  : std::bit_cast<char*>(++arrays_ << 40),
          element, shape};
}

/// The receivers are a line near one edge. Any other set is one point in the middle.
AnyArrayView Instance::make_points(const std::string& name) {
  const std::vector<std::int64_t>& shape = problem_.shape;
  const bool is_line = name == "receivers";
  std::vector<std::int64_t> positions;
  for (std::int64_t point = 0; point < (is_line ? shape.back() - 8 : 1); ++point) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      positions.push_back(!is_line ? shape[axis] / 2 : axis + 1 < shape.size() ? 8 : 4 + point);
    }
  }
  AnyArrayView points =
      make(type_of<std::int64_t>(), {positions.size() / shape.size(), shape.size()});
  if (stream_) {
    copy(*stream_, positions, DeviceSpan{ArrayView<std::int64_t>{points}.data(), positions.size()});
    stream_->synchronize();
  }
  return points;
}

std::vector<StencilArgument> Instance::make_arguments() {
  static const Stencil noise{
      "x = 43758.5453 * sin(0.61803 * index(0) + seed)\nvalue[0] = low * (1 + x - floor(x))",
      {.arithmetic = type_of<double>()}};
  const Type real = problem_.is_double ? type_of<double>() : type_of<float>();
  const std::vector<std::string> outputs = stencil_.outputs();
  const std::vector<std::string> records = stencil_.output_series();
  std::vector<StencilArgument> arguments;
  const auto add = [&](const std::string& name, const Extents& shape, double low) {
    const AnyArrayView array = make(real, shape);
    fills_.push_back(
        noise.bind({{"value", AnyArrayView{const_cast<void*>(array.address()), real, array.size()}},
                    {"seed", fills_.size()},
                    {"low", low}}));
    arguments.emplace_back(name, array);
  };
  // Small coefficients keep every scheme stable.
  for (const std::string& name : stencil_.fields()) {
    add(name, problem_.shape,
        feed_.contains(name) || std::ranges::count(outputs, name) > 0 ? 0.5 : 0.05);
  }
  std::int64_t recorded = 1;  // The texts record at their last set of points.
  for (const std::string& name : stencil_.points()) {
    const AnyArrayView points = make_points(name);
    recorded = points.shape()[0];
    arguments.emplace_back(name, points);
  }
  for (const std::string& name : stencil_.series()) {
    add(name,
        std::ranges::count(records, name) > 0 ? Extents{max_steps, recorded} : Extents{max_steps},
        0.01);
  }
  for (const std::string& name : stencil_.scalars()) {
    arguments.emplace_back(name, name == "h" ? 1 : 0.01);
  }
  return arguments;
}

}  // namespace kiln::planner
