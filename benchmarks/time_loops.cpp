#include <fmt/core.h>

#include "arena.hpp"
#include "benchmark_kernels.hpp"
#include "scratch.hpp"

namespace kiln::bench {
namespace {

struct Problem {
  std::string name;
  std::int64_t size;
  Boundary boundary = Boundary::ghost;
};

/// A stencil on random arrays, to be stepped by sweeps or through a loop.
template <class Real>
class Simulation {
 public:
  explicit Simulation(const Problem& problem)
      : stencil_{
            text_of(problem.name),
            {.name = problem.name, .boundary = problem.boundary, .cache = Cache{{.max_size = 0}}}},
        shape_(stencil_.rank(), problem.size) {
    if (problem.name == "gray_scott") {
      feed = {{"u", "u_next"}, {"v", "v_next"}};
    } else if (std::ranges::count(fields_, "previous") > 0) {
      feed.emplace("previous", "u");
    }
    for (const std::int64_t extent : shape_) {
      cells_ *= static_cast<std::size_t>(extent);
    }
    for (std::size_t index = 0; index < fields_.size(); ++index) {
      places_.emplace(fields_[index], index);
    }
    // Six steps bring a chain of two arrays or of three round.
    for (auto places = places_; sweeps_.size() < 6;) {
      sweeps_.push_back(bind(places));
      const auto before = places;
      for (const auto& [state, value] : feed) {
        places[state] = before.at(value);
        places[value] = feed.contains(value)
                            ? places[value]
                            : before.at(feed.contains("previous") ? "previous" : state);
      }
    }
  }

  const BoundStencil& bound() const { return sweeps_.front(); }
  const Stream& stream() const { return arena_.stream; }

  Contender single_sweeps() const {
    return rate("single sweeps", [this] {
      for (std::size_t step = 0; step < steps; ++step) {
        sweeps_[step % sweeps_.size()].run(stream());
      }
    });
  }

  /// Throws unless the loop gives what single sweeps do.
  Contender checked(const std::string& name, const TimeLoop& loop) const {
    const Buffer<Real>& result = arena_.arrays[fields_.size()];
    reset();
    for (std::size_t step = 0; step < steps; ++step) {
      sweeps_[step % sweeps_.size()].run(stream());
    }
    copy(stream(), arena_.arrays[places_.at("u")], result);
    reset();
    loop.iterate(stream(), steps);
    const BoundStencil difference = Stencil{"error max= abs(a[0] - b[0])"}.bind(
        {{"a", ArrayView{result, cells_}},
         {"b", ArrayView{arena_.arrays[places_.at("u")], cells_}}});
    difference.run(stream());
    if (!(difference.fetch(stream(), "error") < (sizeof(Real) == 8 ? 1e-11 : 1e-3))) {
      throw std::runtime_error{name + " gave a wrong result"};
    }
    return rate(name + ": " + to_string(loop.plan(stream().device())),
                [this, loop] { loop.iterate(stream(), steps); });
  }

  static constexpr std::size_t steps = 96;
  Feed feed{{"u", "next"}};

 private:
  static const std::string& text_of(const std::string& name) {
    return benchmark_kernels().at(name + ".stencil");
  }

  BoundStencil bind(const std::map<std::string, std::size_t>& places) const {
    std::vector<StencilArgument> arguments;
    arguments.reserve(places.size());
    for (const auto& [name, place] : places) {
      arguments.emplace_back(name, ArrayView{arena_.arrays[place], shape_});
    }
    for (const std::string& name : stencil_.scalars()) {
      arguments.emplace_back(name, name == "h" ? 1 : 0.05);
    }
    return stencil_.bind(arguments);
  }

  void reset() const {
    for (std::size_t index = 0; index < fields_.size(); ++index) {
      copy(stream(), arena_.arrays.back(), arena_.arrays[index]);
    }
  }

  Contender rate(const std::string& name, const std::function<void()>& work) const {
    double updates = steps;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      updates *= static_cast<double>(bound().box().end[axis] - bound().box().begin[axis]);
    }
    const int rounds = cells_ < 1 << 22 ? 20 : 1;
    return {name, [=, this] {
              stream().synchronize();
              const Event start{stream(), {.timing = true}};
              for (int round = 0; round < rounds; ++round) {
                work();
              }
              return rounds * updates / (Event{stream(), {.timing = true}} - start).count() / 1e6;
            }};
  }

  Stencil stencil_;
  std::vector<std::string> fields_ = stencil_.fields();
  std::vector<std::int64_t> shape_;
  std::size_t cells_ = 1;
  Arena<Real> arena_{static_cast<int>(fields_.size()) + 2};
  std::map<std::string, std::size_t> places_;
  std::vector<BoundStencil> sweeps_;
};

template <class Real>
void time_loop(benchmark::State& state, const Problem& problem, bool tunes) {
  if (!has_gpu(state)) {
    return;
  }
  const Simulation<Real> simulation{problem};
  const Scratch scratch;
  ::setenv("KILN_TUNING_DIR", scratch.path.c_str(), 1);  // No winner of the user's may count.
  std::vector<Contender> contenders{
      simulation.single_sweeps(),
      simulation.checked("untuned", TimeLoop{simulation.bound(), simulation.feed})};
  if (tunes) {
    const TimeLoop loop{simulation.bound(), simulation.feed};
    loop.tune(simulation.stream(), {.budget = std::chrono::seconds{20}});
    contenders.push_back(simulation.checked("tuned", loop));
  }
  compare(state, "billions of cell updates a second, over 96 steps", contenders);
}

bool register_loops(bool tunes) {
  using enum Boundary;
  const auto add = [tunes](const char* group, const Problem& problem, bool is_double) {
    constexpr std::array rules{"ghost", "reflect", "mirror", "nearest", "wrap", "constant"};
    const std::string name =
        fmt::format("{}/{}/{}/{}/{}/{}", tunes ? "tuned_loop" : "time_loop", group, problem.name,
                    is_double ? "double" : "float", problem.size,
                    rules.at(static_cast<std::size_t>(problem.boundary)));
    // A sample on a tiny grid takes a millisecond, and some are far slower than the rest.
    benchmark::RegisterBenchmark(name.c_str(), is_double ? time_loop<double> : time_loop<float>,
                                 problem, tunes)
        ->Iterations(problem.size <= 128 ? 51 : 5);
  };
  for (const Boundary rule : {wrap, ghost}) {
    const char* const group = rule == wrap ? "wrap" : "ghost";
    add(group, {"star2d5", 8192, rule}, true);
    add(group, {"star2d5", 8192, rule}, false);
    add(group, {"box2d9", 8192, rule}, true);
    add(group, {"star3d7", 512, rule}, true);
    add(group, {"star3d7", 512, rule}, false);
    add(group, {"box3d27", 512, rule}, true);
  }
  add("coupled", {"gray_scott", 8192, wrap}, false);
  add("coupled", {"gray_scott", 8192, wrap}, true);
  for (const bool is_double : {false, true}) {
    add("small", {"star2d5", 128}, is_double);
    add("small", {"gray_scott", 128, wrap}, is_double);
  }
  for (const Problem& problem : std::vector<Problem>{{"heat", 8192},
                                                     {"star2d5", 8191, reflect},
                                                     {"box2d25", 8192},
                                                     {"star2d5", 1024},
                                                     {"star3d7", 511, reflect},
                                                     {"star3d7", 32},
                                                     {"star3d7", 128},
                                                     {"star3d25", 96},
                                                     {"star3d25", 512},
                                                     {"acoustic", 512}}) {
    add("other", problem, false);
  }
  add("other", {"gray_scott", 700, wrap}, false);
  add("other", {"box2d9", 900, wrap}, true);
  add("other", {"box3d27", 384}, false);
  // The planner's model was not fitted to these.
  add("unseen", {"box2d9", 5000, nearest}, false);
  add("unseen", {"heat", 1500, wrap}, true);
  add("unseen", {"gray_scott", 400, reflect}, true);
  add("unseen", {"star3d7", 300, wrap}, false);
  add("unseen", {"box2d9", 450, mirror}, false);
  add("unseen", {"star2d5", 1050, wrap}, true);
  return true;
}

// The searches come last, as they heat the card, which would lower the untuned figures.
const bool are_loops_registered = register_loops(false) && register_loops(true);

}  // namespace
}  // namespace kiln::bench
