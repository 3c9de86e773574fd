// Seeded random element types, components, batches and broadcasts, against the interpreter. Like
// sweeps.cpp, these run on the GPU and in the emulation of it.

#include <fmt/format.h>

#include <map>

#include "stencil/front/lower.hpp"
#include "stencil/ir/interpreter.hpp"
#include "stencil/transform/assign_types.hpp"
#include "stencil/typed_array.hpp"

namespace kiln::test {
namespace {

using detail::ir::HostField;
using Shape = std::vector<std::int64_t>;
using enum LoopMethod;

/// Its numbers have so few bits that float arithmetic is exact, and so is what a store rounds to.
class ArrayTrial {
 public:
  ArrayTrial(StreamRef stream, unsigned seed)
      : stream_{stream}, random_{seed}, rank_{1 + ((seed + 1) % 3)} {
    const std::vector<Type> types{half_type,
                                  type_of<std::complex<float>>(),
                                  type_of<std::uint8_t>(),
                                  type_of<float>(),
                                  bfloat_type,
                                  type_of<std::int16_t>(),
                                  type_of<double>(),
                                  type_of<std::complex<double>>(),
                                  type_of<std::int32_t>(),
                                  type_of<float>(),
                                  type_of<std::uint64_t>(),
                                  type_of<bool>(),
                                  type_of<std::int8_t>()};
    const Type& state = types[seed % types.size()];
    const auto other = [&] {
      const Type& type = types[pick(types.size())];
      return detail::is_complex(type) && !detail::is_complex(state) ? state : type;
    };
    components_ = std::array{0, 0, 2, 3, 9}.at(pick(rank_ == 3 ? 4 : 5));
    options_ = {.boundary = static_cast<Boundary>(pick(7)), .boundary_value = 2};
    options_.arithmetic = pick(5) == 0 ? std::optional{type_of<double>()} : std::nullopt;
    choose_shapes();
    write_text(detail::is_complex(state));
    const bool lies_last = pick(3) > 0;
    for (const char* name : {"u", "next"}) {
      add(name, state, whole_, components_, lies_last);
    }
    add("a", detail::is_complex(state) || pick(2) == 0 ? state : other(), whole_, 0, false);
    add("k", other(), broadcast_shape(), 0, false);
    add("m", other(), broadcast_shape(), 0, false);
  }

  void check() {
    SCOPED_TRACE(text_ + description_);
    const Stencil stencil{text_, options_};
    const LoopPlan march{rank_ == 1 || (rank_ == 2 && pick(3) == 0) ? resident : fused, 1};
    // What is made from a uint64 is too wide for the chip.
    const bool can_march = std::ranges::none_of(std::array{"u", "k"}, [&](const char* name) {
      return first_.at(name).element() == type_of<std::uint64_t>();
    });
    if (!can_march) {
      check_run(stencil, {.placements = {{"t", Placement::stored}}});
      check_loop(stencil, LoopPlan{sweeps});
      return;
    }
    const std::vector<std::function<void()>> plans{
        [&] { check_run(stencil, {.plan = LoopPlan{}}); },
        [&] { check_run(stencil, {.plan = march, .placements = {{"t", Placement::on_chip}}}); },
        [&] { check_loop(stencil, LoopPlan{sweeps}); }};
    for (const auto& plan : is_emulated() ? std::vector{plans[pick(2)]} : plans) {
      plan();
    }
    check_loop(stencil, components_ < 9 ? LoopPlan{march.method, 2} : LoopPlan{sweeps});
  }

 private:
  using Arrays = std::map<std::string, TypedArray>;

  std::size_t pick(std::size_t count) { return random_() % count; }

  void choose_shapes() {
    for (std::size_t count = pick(3); count > 0; --count) {
      batch_.push_back(static_cast<std::int64_t>(1 + pick(count == 1 ? 3 : 2)));
    }
    for (std::size_t axis = 1; axis <= rank_; ++axis) {
      grid_.push_back(static_cast<std::int64_t>(8 + pick(axis < rank_ ? 4 : rank_ == 3 ? 8 : 140)));
    }
    grid_.back() &= pick(4) > 0 ? ~3 : ~0;
    whole_ = batch_;
    whole_.insert(whole_.end(), grid_.begin(), grid_.end());
  }

  Shape broadcast_shape() {
    Shape shape(
        whole_.begin() + static_cast<std::ptrdiff_t>(pick(3) == 0 ? pick(whole_.size() + 1) : 0),
        whole_.end());
    std::ranges::for_each(shape, [&](std::int64_t& extent) { extent = pick(3) == 0 ? 1 : extent; });
    return shape;
  }

  std::string offsets(bool is_zero = false) {
    std::vector<int> all(rank_);
    all[pick(rank_)] = is_zero ? 0 : pick(2) == 0 ? -1 : 1;
    return fmt::format("[{}]", fmt::join(all, ","));
  }

  void write_text(bool is_complex) {
    const std::string here = offsets(true);
    const auto component = [&](int number) {
      return components_ > 0 ? fmt::format("({})", number % components_) : "";
    };
    text_ = fmt::format("t = u{}{} - k{} * u{}{}\n", offsets(), component(0), offsets(), here,
                        component(1));
    for (int number = 0; number < std::max(components_, 1); ++number) {
      text_ +=
          fmt::format("next{}{} = (t{} + {} * u{}{}) / 2 + m{}\n", here, component(number),
                      offsets(), is_complex ? "1j" : "1", offsets(), component(number + 2), here);
    }
    text_ += fmt::format("a{} = conj(t{}) - a\n", here, offsets());
    text_ += pick(4) == 0 ? fmt::format("total += real(a{})\n", offsets()) : "";
  }

  void add(const std::string& name, const Type& element, Shape shape, int components,
           bool lies_last) {
    Arrangement arrangement{std::vector<std::size_t>(shape.size())};
    std::iota(arrangement.fastest_first.rbegin(), arrangement.fastest_first.rend(), 0);
    if (components > 0) {
      arrangement.fastest_first.insert(
          lies_last ? arrangement.fastest_first.begin() : arrangement.fastest_first.end(),
          shape.size());
      shape.push_back(components);
    }
    TypedArray& array = first_.try_emplace(name, element, shape, arrangement).first->second;
    const bool is_signed =
        element.kind != TypeKind::boolean && element.kind != TypeKind::unsigned_integer;
    for_each_cell({Shape(shape.size()), shape}, [&](const Extents& cell) {
      for (int part = 0; part < array.parts(); ++part) {
        array.set(cell, part,
                  static_cast<double>(pick(element.kind == TypeKind::boolean ? 2 : 3)) -
                      (is_signed ? 1 : 0));
      }
    });
    description_ +=
        fmt::format("{} is {} {}{}\n", name, to_string(element), to_string(Extents{shape}),
                    lies_last && components > 0 ? ", components last" : "");
  }

  BoundStencil bind(const Stencil& stencil, Arrays& arrays, const BindOptions& options) const {
    std::vector<StencilArgument> arguments;
    for (auto& [name, array] : arrays) {
      arguments.emplace_back(name, array.upload(stream_));
    }
    return stencil.bind(arguments, options);
  }

  void check_run(const Stencil& stencil, BindOptions options) {
    Arrays arrays = first_;
    options = stencil.reductions().empty() ? options : BindOptions{};
    const BoundStencil bound = bind(stencil, arrays, options);
    SCOPED_TRACE(bound.schedule());
    run_sweep(bound, stream_);
    expect_steps(stencil, bound, arrays, 1);
  }

  void check_loop(const Stencil& stencil, const LoopPlan& plan) {
    Arrays arrays = first_;
    const BoundStencil bound = bind(stencil, arrays, {});
    const TimeLoop loop{bound, {{"u", "next"}}, {.plan = plan}};
    SCOPED_TRACE(loop.schedule(stream_.device()));
    run_kernels(bound, loop.source(stream_.device()), [&] { loop.iterate(stream_, 3); });
    expect_steps(stencil, bound, arrays, 3);
  }

  /// Visits the values of one grid of the batch in the interpreter's order, with their places in
  /// the array and whether they are in `box`.
  void for_each_value(const std::string& name, const TypedArray& array, const Extents& item,
                      const Box& box,
                      const std::function<void(const Extents&, int, bool)>& visit) const {
    const int components = name == "u" || name == "next" ? components_ : 0;
    for_each_cell({Shape(rank_), grid_}, [&](const Extents& cell) {
      Shape place(item.begin(), item.end());
      place.insert(place.end(), cell.begin(), cell.end());
      place.resize(place.size() + (components > 0 ? 1 : 0));
      place.erase(place.begin(), place.end() - std::ssize(array.shape()));
      std::ranges::transform(place, array.shape(), place.begin(), std::modulus{});
      const bool is_in_box = std::ranges::equal(box.begin, cell, std::less_equal{}) &&
                             std::ranges::equal(cell, box.end, std::less{});
      for (int value = 0; value < std::max(components, 1) * array.parts(); ++value) {
        if (components > 0) {
          place.back() = value / array.parts();
        }
        visit(place, value % array.parts(), is_in_box);
      }
    });
  }

  void expect_steps(const Stencil& stencil, const BoundStencil& bound, Arrays& arrays, int steps) {
    const std::vector<std::string> names = stencil.fields();
    std::vector<Type> elements;
    for (const std::string& name : names) {
      arrays.at(name).download(stream_);
      elements.push_back(arrays.at(name).element());
    }
    const auto program =
        detail::assign_types(detail::lower_text(text_, options_).program, {elements}, true);
    const auto slot_of = [&](const char* name) {
      return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    };
    double total = 0;
    detail::ir::HostTime time;
    for_each_cell({Shape(batch_.size()), batch_}, [&](const Extents& item) {
      std::vector<HostField> fields = to_host(names, item);
      for (int step = 1; step <= steps; ++step) {
        const std::vector<double> totals = interpret(program, fields, {}, bound.box(), grid_, time);
        total += step == steps && !totals.empty() ? totals[0] : 0;
        for_each_value("u", arrays.at("u"), item, bound.box(),
                       [&, at = std::size_t{0}](const Extents&, int, bool is_in_box) mutable {
                         fields[slot_of("u")].cells[at] =
                             fields[slot_of(is_in_box && steps > 1 ? "next" : "u")].cells[at];
                         ++at;
                       });
      }
      for (const char* name : {steps > 1 ? "u" : "next", "a"}) {
        std::vector<double> got;
        for_each_value(name, arrays.at(name), item, bound.box(),
                       [&](const Extents& place, int part, bool) {
                         got.push_back(arrays.at(name).get(place, part));
                       });
        const std::vector<long double>& wanted = fields[slot_of(name)].cells;
        const auto [first, other] = std::ranges::mismatch(got, wanted);
        ASSERT_TRUE(first == got.end())
            << name << " of grid " << to_string(item) << " is " << *first << " and not " << *other
            << " at " << first - got.begin();
      }
    });
    for (const std::string& name : stencil.reductions()) {
      EXPECT_EQ(bound.fetch(stream_, name), total);
    }
  }

  std::vector<HostField> to_host(const std::vector<std::string>& names, const Extents& item) {
    std::vector<HostField> fields;
    for (const std::string& name : names) {
      TypedArray& array = first_.at(name);
      Shape shape = grid_;
      shape.push_back(std::max(name == "u" || name == "next" ? components_ : 1, 1) * array.parts());
      HostField& field = fields.emplace_back(HostField{shape, {}});
      for_each_value(name, array, item, {}, [&](const Extents& place, int part, bool) {
        field.cells.push_back(array.get(place, part));
      });
    }
    return fields;
  }

  StreamRef stream_;
  std::mt19937 random_;
  std::size_t rank_;
  int components_ = 0;
  Shape batch_;
  Shape grid_;
  Shape whole_;
  std::string text_;
  std::string description_;
  StencilOptions options_;
  Arrays first_;
};

class RandomArrays : public GpuTest, public ::testing::WithParamInterface<unsigned> {};

TEST_P(RandomArrays, AgreeWithTheInterpreter) { ArrayTrial{stream(), GetParam()}.check(); }

INSTANTIATE_TEST_SUITE_P(, RandomArrays, ::testing::Range(0U, is_emulated() ? 18U : 130U));

}  // namespace
}  // namespace kiln::test
