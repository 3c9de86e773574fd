// Seeded random stencils, shapes, layouts and boundaries, against a plain evaluator in double that
// shares no code with the library: each expression is made as text and as a function together.
// NOLINTBEGIN(bugprone-unchecked-optional-access): the arrays exist before anything is evaluated.

#include <fmt/format.h>

#include <functional>
#include <numeric>

#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

/// Steps back into the array one edge at a time. Nothing where the constant applies.
std::optional<std::int64_t> bring_inside(std::int64_t index, std::int64_t extent, Boundary rule) {
  while (index < 0 || index >= extent) {
    switch (rule) {
      case Boundary::reflect: index = index < 0 ? -index - 1 : (2 * extent) - 1 - index; break;
      case Boundary::mirror:
        index = extent == 1 ? 0 : index < 0 ? -index : (2 * extent) - 2 - index;
        break;
      case Boundary::wrap: index += index < 0 ? extent : -extent; break;
      case Boundary::nearest: return index < 0 ? 0 : extent - 1;
      default: return std::nullopt;
    }
  }
  return index;
}

template <class Real>
class RandomSweep {
 public:
  explicit RandomSweep(unsigned seed)
      : random_{seed}, rank_{1 + (seed % 3)}, is_tidy_{pick(2) == 0} {
    const int reach = std::array{1, 1, 2, 5}[pick(4)];
    const auto all_sides = static_cast<Boundary>(pick(6));
    const bool is_mixed = pick(2) == 0;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const auto side = [&] { return is_mixed ? static_cast<Boundary>(pick(6)) : all_sides; };
      boundaries_.push_back({side(), side(), uniform(), uniform()});
    }
    temporary_ = expression(reach, 3);
    first_ = expression(reach, 3);
    second_ = expression(reach, 2);
    reduces_ = pick(3) == 0;
    const std::string here = fmt::format("{}", fmt::join(std::vector<int>(rank_), ","));
    text_ = fmt::format(
        "t = {1} + 0 * (u[{0}] + f[{0}](0) + mask[{0}] + s)\na[{0}] = t + {2}\nb[{0}](1) += a[{0}] "
        "* {3}\n{4}",
        here, temporary_.text, first_.text, second_.text,
        reduces_ ? "total += t; most max= t" : "");
    for (Arrangement& arrangement : arrangements_) {
      arrangement = is_tidy_ && &arrangement != arrangements_.data() ? arrangements_[0]
                                                                     : random_arrangement();
    }
  }

  void check(StreamRef stream) {
    SCOPED_TRACE(text_);
    const Stencil stencil{text_, {.axes = boundaries_}};
    for (const auto& shape : shapes()) {
      check_shape(stencil, shape, stream);
    }
  }

  void check_star(StreamRef stream) {
    least_ = most_ = {};
    const bool has_corner = rank_ == 2 && pick(2) == 0;
    std::vector<Expression> terms;
    std::string text = fmt::format("a[{}] =", fmt::join(std::vector<int>(rank_), ","));
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      for (const int sign : {-1, 1, -1, 1}) {
        std::vector<std::int64_t> offsets(rank_);
        offsets[axis] = sign * static_cast<std::int64_t>(1 + pick(4));
        offsets[(axis + 1) % rank_] += has_corner && axis == 0 ? sign : 0;
        terms.push_back(field_at("u", u_, offsets));
        text += fmt::format(" {} {} * {}", sign < 0 ? '-' : '+', terms.size(), terms.back().text);
      }
    }
    SCOPED_TRACE(text);
    const Stencil stencil{text, {.axes = boundaries_}};
    for (const auto& shape : shapes()) {
      TestArray<Real> a{shape, arrangements_[0]};
      const ArrayView<Real> u = u_.emplace(make_array<Real>(shape, 2)).upload(stream);
      BindOptions options;
      const Box box = choose_box(shape, options);
      run_sweep(stencil.bind({{"a", a.upload(stream)}, {"u", u}}, options), stream);
      for_each_cell(box, [&](const Extents& cell) {
        double sum = 0;
        for (std::size_t index = 0; index < terms.size(); ++index) {
          sum += static_cast<double>(index + 1) * (index % 2 == 0 ? -1 : 1) * terms[index].at(cell);
        }
        a[cell] = static_cast<Real>(sum);
      });
      expect_equal(a, stream);
    }
  }

 private:
  std::vector<std::vector<std::int64_t>> shapes() {
    std::vector<std::vector<std::int64_t>> all;
    for (const std::int64_t most :
         {std::array<std::int64_t, 3>{1500, 150, 36}[rank_ - 1], 12L, 3L}) {
      std::vector<std::int64_t> shape(rank_);
      std::ranges::generate(shape, [&] {
        return 1 + static_cast<std::int64_t>(pick(static_cast<std::size_t>(most)));
      });
      std::int64_t& along_x = shape[arrangements_[0].fastest_first[0]];
      along_x = is_tidy_ ? (along_x + 3) / 4 * 4 : along_x;
      all.push_back(shape);
    }
    return all;
  }

  struct Expression {
    std::string text;
    std::function<double(const Extents&)> at;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  double uniform() { return (static_cast<double>(pick(128)) / 64) - 1; }

  Arrangement random_arrangement() {
    Arrangement arrangement{std::vector<std::size_t>(rank_)};
    std::iota(arrangement.fastest_first.begin(), arrangement.fastest_first.end(), 0);
    std::ranges::shuffle(arrangement.fastest_first, random_);
    arrangement.padding = static_cast<std::int64_t>(is_tidy_ ? 4 * pick(2) : pick(3));
    if (!is_tidy_) {
      arrangement.step = pick(3) == 0 ? 2 : 1;
      arrangement.offset = static_cast<std::int64_t>(pick(3));
      arrangement.reversed = static_cast<unsigned>(pick(8) & pick(8));
    }
    return arrangement;
  }

  template <class T>
  Expression field(const std::string& name, std::optional<TestArray<T>>& array, int reach,
                   int component = -1) {
    std::vector<std::int64_t> offsets(rank_);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      offsets[axis] =
          static_cast<std::int64_t>(pick(static_cast<std::size_t>(reach + reach) + 1)) - reach;
    }
    return field_at(name, array, offsets, component);
  }

  template <class T>
  Expression field_at(const std::string& name, std::optional<TestArray<T>>& array,
                      const std::vector<std::int64_t>& offsets, int component = -1) {
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      least_[axis] = std::min(least_[axis], offsets[axis]);
      most_[axis] = std::max(most_[axis], offsets[axis]);
    }
    return {fmt::format("{}[{}]{}", name, fmt::join(offsets, ","),
                        component < 0 ? "" : fmt::format("({})", component)),
            [this, &array, offsets, component](Extents cell) -> double {
              for (std::size_t axis = 0; axis < rank_; ++axis) {
                const std::int64_t index = cell[axis] + offsets[axis];
                const AxisBoundary& rule = boundaries_[axis];
                const auto inside =
                    bring_inside(index, array->shape[axis], index < 0 ? rule.low : rule.high);
                if (!inside) {
                  return index < 0 ? rule.low_value : rule.high_value;
                }
                cell[axis] = *inside;
              }
              cell[rank_] = component;
              return (*array)[cell];
            }};
  }

  Expression leaf(int reach) {
    const std::size_t axis = pick(rank_);
    switch (const double number = uniform(); pick(9)) {
      case 0: return {fmt::format("({})", number), [number](const Extents&) { return number; }};
      case 1: return {"s", [](const Extents&) { return 0.75; }};
      case 2:
        return {fmt::format("(index({0}) / extent({0}))", axis), [this, axis](const Extents& cell) {
                  return static_cast<double>(cell[axis]) / static_cast<double>(u_->shape[axis]);
                }};
      case 3: return field("mask", mask_, 1);
      case 4: return field("f", f_, reach, static_cast<int>(pick(3)));
      default: return field("u", u_, reach);
    }
  }

  Expression expression(int reach, int depth) {
    if (depth == 0) {
      return leaf(reach);
    }
    const Expression a = expression(reach, depth - 1);
    const Expression b = expression(reach, depth - 1);
    const auto combine = [&](const char* form, double (*apply)(double, double)) {
      return Expression{fmt::format(fmt::runtime(form), a.text, b.text),
                        [=](const Extents& cell) { return apply(a.at(cell), b.at(cell)); }};
    };
    switch (pick(7)) {
      case 0: return combine("({} * {})", [](double x, double y) { return x * y; });
      case 1:
        return combine("({} / (2 + {}**2))", [](double x, double y) { return x / (2 + (y * y)); });
      case 2: return combine("max({}, -{})", [](double x, double y) { return std::max(x, -y); });
      case 3:
        return combine("(sin({}) - abs({}))",
                       [](double x, double y) { return std::sin(x) - std::abs(y); });
      case 4:
        return {fmt::format("((index(0) - 5) % 3 == 1 ? {} : {})", a.text, b.text),
                [=](const Extents& cell) { return cell[0] % 3 == 0 ? a.at(cell) : b.at(cell); }};
      default: return combine("({} + {})", [](double x, double y) { return x + y; });
    }
  }

  template <class T>
  TestArray<T> make_array(std::vector<std::int64_t> shape, std::size_t which,
                          std::int64_t components = 0) {
    Arrangement arrangement = arrangements_.at(which);
    if (components > 0) {
      shape.push_back(components);
      arrangement.fastest_first.insert(is_tidy_ || which == 1 ? arrangement.fastest_first.end()
                                                              : arrangement.fastest_first.begin(),
                                       rank_);
    }
    TestArray<T> array{shape, arrangement};
    array.generate(
        [&] { return std::is_integral_v<T> ? static_cast<double>(pick(3)) : uniform(); });
    return array;
  }

  /// The cells that the boundaries leave, or now and then a part of them.
  Box choose_box(const std::vector<std::int64_t>& shape, BindOptions& options) {
    Box box{shape, shape};
    const bool is_part = pick(3) == 0;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      box.begin[axis] = (boundaries_[axis].low == Boundary::ghost ? -least_[axis] : 0) +
                        static_cast<std::int64_t>(is_part ? pick(3) : 0);
      box.end[axis] -= (boundaries_[axis].high == Boundary::ghost ? most_[axis] : 0) +
                       static_cast<std::int64_t>(is_part ? pick(3) : 0);
      box.end[axis] = std::max(box.end[axis], box.begin[axis]);
    }
    options.box = is_part ? std::optional{box} : std::nullopt;
    return box;
  }

  static void expect_equal(const TestArray<Real>& array, StreamRef stream) {
    const std::vector<Real> got = array.device.to_vector(stream);
    for (std::size_t at = 0; at < got.size(); ++at) {
      ASSERT_NEAR(got[at], array.host[at], tolerance * (1 + std::abs(array.host[at])))
          << "at " << at;
    }
  }

  void check_shape(const Stencil& stencil, const std::vector<std::int64_t>& shape,
                   StreamRef stream) {
    SCOPED_TRACE(to_string(Extents{shape}));
    TestArray<Real> a{shape, arrangements_[0]};
    TestArray<Real> b = make_array<Real>(shape, 1, 2);
    const ArrayView<Real> u = u_.emplace(make_array<Real>(shape, 2)).upload(stream);
    const ArrayView<Real> f = f_.emplace(make_array<Real>(shape, 3, 3)).upload(stream);
    const auto mask = mask_.emplace(make_array<std::uint8_t>(shape, 4)).upload(stream);
    BindOptions options;
    const Box box = choose_box(shape, options);
    const BoundStencil bound = stencil.bind({{"a", a.upload(stream)},
                                             {"b", b.upload(stream)},
                                             {"u", u},
                                             {"f", f},
                                             {"mask", mask},
                                             {"s", 0.75}},
                                            options);
    run_sweep(bound, stream);

    double total = 0;
    double scale = 1;
    double most = -1e30;
    for_each_cell(box, [&](Extents cell) {
      const double t = temporary_.at(cell);
      total += t;
      scale += 1 + std::abs(t);
      most = std::max(most, t);
      a[cell] = static_cast<Real>(t + first_.at(cell));
      const auto change = static_cast<Real>(a[cell] * second_.at(cell));
      cell[rank_] = 1;
      b[cell] += change;
    });
    expect_equal(a, stream);
    expect_equal(b, stream);
    if (reduces_) {
      EXPECT_NEAR(bound.fetch(stream, "total"), total, tolerance * scale / 10);
      EXPECT_NEAR(std::max(bound.fetch(stream, "most"), -1e30), most, 10 * tolerance);
    }
  }

  static constexpr double tolerance = sizeof(Real) == 4 ? 3e-5 : 1e-12;

  std::mt19937 random_;
  std::size_t rank_;
  bool is_tidy_;  ///< Whether all arrays come in aligned packs.
  bool reduces_ = false;
  std::vector<AxisBoundary> boundaries_;
  std::array<std::int64_t, 3> least_{};
  std::array<std::int64_t, 3> most_{};
  std::array<Arrangement, 5> arrangements_;
  Expression temporary_, first_, second_;
  std::string text_;
  std::optional<TestArray<Real>> u_, f_;
  std::optional<TestArray<std::uint8_t>> mask_;
};

class RandomStencil : public GpuTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomStencil, AgreesWithAPlainEvaluator) {
  if (GetParam() % 2 == 0) {
    RandomSweep<float>{GetParam()}.check(stream());
  } else {
    RandomSweep<double>{GetParam()}.check(stream());
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomStencil, ::testing::Range(0U, is_emulated() ? 30U : 60U));

class RandomStar : public RandomStencil {};

// Sums along the axes of one field get the largest tiles and, if it is unaligned, shared memory.
TEST_P(RandomStar, AgreesWithAPlainEvaluator) {
  RandomSweep<float>{GetParam()}.check_star(stream());
}

INSTANTIATE_TEST_SUITE_P(, RandomStar, ::testing::Range(100U, 121U));

}  // namespace
}  // namespace kiln::test
// NOLINTEND(bugprone-unchecked-optional-access)
