// TimeLoop, and BoundStencil's iterate and tune.

#include "python/bind.hpp"
#include "python/stencils.hpp"
#include "python/tuning.hpp"

namespace kiln::bindings {
namespace {

/// The arguments of a loop, and all the arrays that it uses.
struct LoopSetup {
  LoopSetup(const PyBound& step, const FeedObject& names, const PlanObject& plan,
            const SparesObject& spares, bool allocate, std::optional<std::int64_t> first_step)
      : bound{step.get()},
        feed{to_feed(names)},
        options{.plan = to_optional_plan(plan), .allocate = allocate, .first_step = first_step},
        used{bound->arrays},
        known{keep_spares(spares, used)} {
    options.spares = views_of(known);
    known.insert(known.end(), bound->spares.begin(), bound->spares.end());
    for (const auto& [name, field] : bound->fields) {
      known.push_back(field);
    }
    mark_state_written(bound->fields, feed, used);
  }

  /// The Python object of an array, or null if the loop has allocated it. It needs no GIL.
  PyObject* object_of(const AnyArrayView& view) const {
    const auto found = std::ranges::find_if(known, [&](const BoundArray& field) {
      return field.view.address() == view.address() && field.view.shape() == view.shape();
    });
    return found != known.end() ? static_cast<PyObject*>(found->object.get()) : nullptr;
  }

  std::shared_ptr<BoundStencilState> bound;
  Feed feed;
  LoopOptions options;
  KeptArrays used;
  std::vector<BoundArray> known;  ///< The fields and spares that Python has objects for.
};

/// The state of a kiln.TimeLoop.
struct TimeLoopState : LoopSetup {
  using LoopSetup::LoopSetup;

  TimeLoop loop = without_gil([&] { return TimeLoop{bound->stencil, feed, options}; });
};

using PyLoop = Closable<std::shared_ptr<TimeLoopState>>;

void submit_to(const PyLoop& self, const StreamObject& stream, const auto& enqueue) {
  const std::shared_ptr<TimeLoopState> loop_state = self.get();
  loop_state->bound->submit(stream, loop_state->used,
                            [&](StreamRef on) { enqueue(*loop_state, on); });
}

std::optional<std::int64_t> iterate_loop(const PyLoop& self, std::int64_t steps,
                                         const StreamObject& stream, const UntilObject& bounds,
                                         std::optional<std::int64_t> every) {
  const std::optional<Until> until = to_until(bounds, every);
  std::optional<std::int64_t> taken;
  submit_to(self, stream, [&](const TimeLoopState& loop_state, StreamRef on) {
    if (until) {
      taken = loop_state.loop.iterate_until(on, steps, *until);
    } else {
      loop_state.loop.iterate(on, steps);
    }
  });
  return taken;
}

std::optional<std::int64_t> iterate_bound(const PyBound& self, std::int64_t steps,
                                          const FeedObject& feed, const StreamObject& stream,
                                          const UntilObject& bounds,
                                          std::optional<std::int64_t> every, const PlanObject& plan,
                                          const SparesObject& spares, bool allocate,
                                          std::optional<std::int64_t> first_step) {
  const std::optional<Until> until = to_until(bounds, every);
  const LoopSetup setup{self, feed, plan, spares, allocate, first_step};
  const BoundStencil& bound = setup.bound->stencil;
  std::optional<std::int64_t> taken;
  setup.bound->submit(stream, setup.used, [&](StreamRef on) {
    if (until) {
      taken = bound.iterate_until(on, steps, *until, setup.feed, setup.options);
    } else {
      bound.iterate(on, steps, setup.feed, setup.options);
    }
  });
  return taken;
}

// Python can see only its own arrays, so a state that lands in one of the loop's is moved back.
void advance_loop(const PyLoop& self, std::int64_t steps, const StreamObject& stream) {
  submit_to(self, stream, [&](const TimeLoopState& loop_state, StreamRef on) {
    loop_state.loop.advance(on, steps);
    if (std::ranges::any_of(loop_state.feed, [&](const auto& pair) {
          return loop_state.object_of(loop_state.loop.array(pair.first)) == nullptr;
        })) {
      loop_state.loop.settle(on);
    }
  });
}

AnyObject array_now(const PyLoop& self, const std::string& field) {
  const std::shared_ptr<TimeLoopState> loop_state = self.get();
  PyObject* const object =
      loop_state->object_of(without_gil([&] { return loop_state->loop.array(field); }));
  if (object == nullptr) {
    fail("a call that failed has left {} in an array of the loop's own; call settle", field);
  }
  return nb::borrow(object);
}

PlanObject plan_for(const PyLoop& self, const DeviceObject& device) {
  return to_python(without_gil(
      [loop_state = self.get(), on = to_device(device)] { return loop_state->loop.plan(on); }));
}

/// Binds a method that describes the loop's plan for a device.
auto loop_text(std::string (TimeLoop::*describe)(Device) const) {
  return [describe](const PyLoop& self, const DeviceObject& device) {
    return without_gil([&, loop_state = self.get(), on = to_device(device)] {
      return (loop_state->loop.*describe)(on);
    });
  };
}

TrialsObject tune_loop(const PyLoop& self, const StreamObject& stream, double budget, bool retune,
                       const std::optional<std::filesystem::path>& directory,
                       const ServiceObject& service) {
  const CheckObject no_check = nb::object{nb::none()};
  const TuneOptions options = to_tune_options(budget, no_check, retune, directory, service);
  std::vector<Trial> trials;
  submit_to(self, stream, [&](const TimeLoopState& loop_state, StreamRef on) {
    trials = loop_state.loop.tune(on, options);
  });
  return to_python(trials);
}

TrialsObject tune_bound(const PyBound& self, const StreamObject& stream, double budget, bool retune,
                        const std::optional<std::filesystem::path>& directory,
                        const ServiceObject& service) {
  const CheckObject no_check = nb::object{nb::none()};
  const TuneOptions options = to_tune_options(budget, no_check, retune, directory, service);
  const std::shared_ptr<BoundStencilState> bound = self.get();
  std::vector<Trial> trials;
  bound->submit(stream, bound->arrays,
                [&](StreamRef on) { trials = bound->stencil.tune(on, options); });
  return to_python(trials);
}

void bind_time_loop(nb::module_& module, const auto&... options) {
  closed_by_with(closable_class<std::shared_ptr<TimeLoopState>>(
                     module, "TimeLoop",
                     "A bound stencil that is applied again and again, with its results fed back. "
                     "Scalars and reductions stay those of the BoundStencil."))
      .def(
          "__init__",
          [](PyLoop* self, const PyBound& step, const FeedObject& feed, const PlanObject& plan,
             const SparesObject& spares, bool allocate, std::optional<std::int64_t> first_step) {
            new (self) PyLoop{
                std::make_shared<TimeLoopState>(step, feed, plan, spares, allocate, first_step)};
          },
          "step"_a, "feed"_a = nb::none(), nb::kw_only{}, options...,
          "`step` is the BoundStencil. The other arguments are as for its `iterate`.")
      .def("iterate", &iterate_loop, "steps"_a, nb::kw_only{}, "stream"_a = nb::none(),
           "until"_a = nb::none(), "every"_a = nb::none(),
           "Takes the steps, and leaves the state in the arrays that it was bound to. `until` and "
           "`every` are as for `BoundStencil.iterate`, and so is its result.")
      .def_prop_ro(
          "next_step",
          [](const PyLoop& self) {
            return without_gil([loop_state = self.get()] { return loop_state->loop.next_step(); });
          },
          "What `step()` gives in its next step.")
      .def("advance", &advance_loop, "steps"_a = 1, nb::kw_only{}, "stream"_a = nb::none(),
           "As `iterate`, but it leaves the state where it lands, so one step is one launch.")
      .def("array", &array_now, "field"_a,
           "Which of your arrays holds a state field now. Its updated cells may be changed "
           "between steps.")
      .def(
          "settle",
          [](const PyLoop& self, const StreamObject& stream) {
            submit_to(self, stream, [](const TimeLoopState& loop_state, StreamRef on) {
              loop_state.loop.settle(on);
            });
          },
          "stream"_a = nb::none(), "Moves the state back to the arrays that it was bound to.")
      .def("plan", &plan_for, "device"_a = nb::none(),
           "The plan that is pinned, or else the tuned one, or else the planner's.")
      .def("schedule", loop_text(&TimeLoop::schedule), "device"_a = nb::none(),
           "That plan's kernels and the place of each intermediate, as text for people.")
      .def("source", loop_text(&TimeLoop::source), "device"_a = nb::none(),
           "The CUDA source of those kernels.")
      .def("tune", &tune_loop, "stream"_a = nb::none(), nb::kw_only{}, "budget"_a = 60.0,
           "retune"_a = false, "directory"_a = nb::none(), "service"_a = nb::none(),
           "Times the likely plans, and keeps and stores the fastest. The state is unchanged. "
           "Gives the trials, with the time of one step; none if a winner was stored.");
}

}  // namespace

Feed to_feed(nb::handle names) {
  return names.is_none() ? Feed{}
                         : convert<Feed>(names, "feed, which says what each state field becomes,");
}

std::optional<Until> to_until(nb::handle bounds, std::optional<std::int64_t> every) {
  if (bounds.is_none()) {
    if (every) {
      fail("every is the count of steps between the checks of until, which is not given");
    }
    return std::nullopt;
  }
  return Until{
      convert<std::map<std::string, double>>(bounds, "until, which gives reductions their bounds,"),
      every.value_or(Until{}.every)};
}

LoopPlan to_loop_plan(nb::handle plan) {
  using enum LoopMethod;
  const std::array names{to_string(sweeps), to_string(graph), to_string(fused),
                         to_string(resident)};
  require_value(plan, "LoopPlan");
  const nb::object tiling = plan.attr("tiling");
  return {static_cast<LoopMethod>(choose(plan.attr("method"), "the plan's method", names)),
          convert<int>(plan.attr("depth"), "the plan's depth"),
          tiling.is_none() ? Tiling{} : to_tiling(tiling)};
}

std::optional<LoopPlan> to_optional_plan(nb::handle plan) {
  return plan.is_none() ? std::nullopt : std::optional{to_loop_plan(plan)};
}

PlanObject to_python(const LoopPlan& plan) {
  return value_class("LoopPlan")(
      std::string{to_string(plan.method)}, plan.depth,
      plan.tiling == Tiling{} ? nb::object{nb::none()} : to_python(plan.tiling));
}

std::vector<BoundArray> keep_spares(nb::handle spares, KeptArrays& kept) {
  if (!nb::isinstance<nb::list>(spares) && !nb::isinstance<nb::tuple>(spares)) {
    fail("spares must be a list of arrays, but is {}", show(spares));
  }
  std::vector<BoundArray> fields;
  for (const nb::handle spare : spares) {
    with_subject([] { return "a spare"; },
                 [&] {
                   const Array array = require_array(spare, nullptr);
                   require_on_device(array);
                   kept.add(spare, array, true, "a spare");
                   fields.push_back({share_object(spare), array.view});
                 });
  }
  return fields;
}

std::vector<AnyArrayView> views_of(const std::vector<BoundArray>& fields) {
  std::vector<AnyArrayView> views;
  views.reserve(fields.size());
  for (const BoundArray& field : fields) {
    views.push_back(field.view);
  }
  return views;
}

void mark_state_written(const NamedFields& fields, const Feed& feed, KeptArrays& kept) {
  for (const auto& [name, field] : fields) {
    if (feed.contains(name)) {
      kept.mark_written(field.view);
    }
  }
}

void bind_loops(nb::module_& module, nb::class_<PyBound>& bound) {
  bound.def("tune", &tune_bound, "stream"_a = nb::none(), nb::kw_only{}, "budget"_a = 60.0,
            "retune"_a = false, "directory"_a = nb::none(), "service"_a = nb::none(),
            "Times the likely tilings and plans of `run`, and keeps and stores the fastest. The "
            "arrays are unchanged. Gives the trials; none if a winner was stored.");
  const auto bind = [&](const auto&... options) {
    bound.def(
        "iterate", &iterate_bound, "steps"_a, "feed"_a = nb::none(), nb::kw_only{},
        "stream"_a = nb::none(), "until"_a = nb::none(), "every"_a = nb::none(), options...,
        "Takes the steps as fast as it can. `feed` says what each state field becomes after one, "
        "as in {'u': 'next'}. Fields that are updated in place need none. The result is in the "
        "state's arrays.\n\n"
        "Where it needs further arrays, it takes `spares`, or else those of `with_options`, and "
        "then allocates if it may. `first_step` is what `step()` gives at first.\n\n"
        "With `until`, as in {'change': 1e-6}, it waits for those reductions after `every` steps, "
        "by default 100, "
        "stops once all are below their bounds, and gives the count of steps that it took.");
    bind_time_loop(module, options...);
  };
  bind("plan"_a = nb::none(), "spares"_a = nb::tuple{}, "allocate"_a = true,
       "first_step"_a = nb::none());
}

}  // namespace kiln::bindings
