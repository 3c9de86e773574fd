// What python/kiln/_tuning.py builds `tune` on.

#include <nanobind/stl/variant.h>

#include "python/bind.hpp"
#include "python/stream_work.hpp"
#include "python/tuning.hpp"
#include "python/wrappers.hpp"

namespace kiln::bindings {
namespace {

using Choices = std::vector<std::pair<std::string, std::vector<Variant::Value>>>;

/// Runs `work` with the GIL, and lets what it raises end the search.
template <class Callback>
auto call_back(const Callback& work) {
  std::optional<decltype(work())> result;
  std::exception_ptr error;
  with_gil([&] {
    try {
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error{};
      }
      result = work();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
  });
  if (!result) {
    std::rethrow_exception(error ? error
                                 : std::make_exception_ptr(std::runtime_error{"Python is ending"}));
  }
  return *result;
}

nb::dict to_dict(const Variant& variant) {
  nb::dict values;
  for (const auto& [name, value] : variant.values) {
    values[nb::cast(name)] = nb::cast(value);
  }
  return values;
}

std::vector<Choice> to_choices(const Choices& given) {
  std::vector<Choice> choices;
  for (const auto& [name, values] : given) {
    choices.push_back({name, values});
  }
  return choices;
}

/// Adds the arrays among `values` to `work`, and returns their views. With `are_arrays`, any other
/// value is an error.
std::vector<AnyArrayView> arrays_of(StreamWork& work, std::span<PyObject* const> values,
                                    bool are_arrays) {
  std::vector<AnyArrayView> views;
  for (PyObject* const value : values) {
    with_subject([&] { return are_arrays ? "an element of in_place" : "an argument"; },
                 [&] {
                   const Array* const array = are_arrays ? &work.require(value, true)
                                                         : work.use(unwrap_array(value), true);
                   if (array != nullptr && (are_arrays || is_device_accessible(*array))) {
                     require_on_device(*array);
                     views.push_back(array->view);
                   }
                 });
  }
  return views;
}

AnyObject tune_kernel(const StreamObject& stream, const Closable<Program>& program,
                      const std::string& kernel, const Choices& macros,
                      const Choices& template_arguments, const Choices& launch,
                      const AnyObject& allows, const AnyObject& run, const nb::tuple& changed,
                      bool are_arrays, std::uint64_t size, double budget, const CheckObject& check,
                      bool retune, const std::optional<std::filesystem::path>& directory,
                      const ServiceObject& service) {
  const std::span values{PySequence_Fast_ITEMS(changed.ptr()), changed.size()};
  StreamWork work{stream, values};
  TuneOptions options = to_tune_options(budget, check, retune, directory, service);
  options.size = size;
  options.in_place = arrays_of(work, values, are_arrays);
  const TuneSpace space{
      to_choices(macros), to_choices(template_arguments), to_choices(launch),
      [&](const Variant& variant) {
        return call_back([&] { return nb::cast<bool>(allows(to_dict(variant))); });
      }};
  const nb::object own_stream = nb::cast(Closable{work.stream().to_owned()});
  const auto run_variant = [&](StreamRef /*on*/, const Kernel& candidate, const Variant& variant) {
    const std::string error = call_back([&] {
      return nb::cast<std::string>(run(own_stream, Closable{candidate}, to_dict(variant)));
    });
    if (!error.empty()) {
      throw Error{error};
    }
  };
  nb::object result;
  work.submit_compiling([&, source = program.get()](StreamRef on) {
    const Tuned tuned = tune(on, source, kernel, space, options, run_variant);
    call_back([&] {
      result = nb::make_tuple(to_dict(tuned.variant), Closable{tuned.kernel}, tuned.time.count(),
                              to_python(tuned.trials));
      return true;
    });
  });
  return result;
}

}  // namespace

TuneOptions to_tune_options(double budget, const CheckObject& check, bool retune,
                            const std::optional<std::filesystem::path>& directory,
                            const ServiceObject& service) {
  if (!check.is_none() && PyCallable_Check(check.ptr()) == 0) {
    fail("check must be callable, but is {}", show(check));
  }
  TuneOptions options{
      .budget = to_duration(budget, "budget"),
      .check =
          [&] { return call_back([&] { return check.is_none() || bool{nb::bool_{check()}}; }); },
      .retune = retune,
      .directory = directory.value_or("")};
  if (!service.is_none()) {
    const nb::object native = nb::getattr(service, "_native", nb::none());
    if (!nb::isinstance<Closable<CompileService>>(native)) {
      fail("service must be a kiln.CompileService, but is {}", show(service));
    }
    options.service = nb::cast<const Closable<CompileService>&>(native).get();
  }
  return options;
}

TrialsObject to_python(const std::vector<Trial>& trials) {
  nb::list all;
  for (const auto& [variant, time, problem] : trials) {
    all.append(value_class("Trial")(to_dict(variant),
                                    time ? std::optional{time->count()} : std::nullopt, problem));
  }
  return nb::object{all};
}

void bind_tuning(nb::module_& module) {
  module.def("tune_kernel", &tune_kernel, "stream"_a.none(), "program"_a, "kernel"_a, "macros"_a,
             "template_arguments"_a, "launch"_a, "allows"_a, "run"_a, "changed"_a, "are_arrays"_a,
             "size"_a, "budget"_a, "check"_a.none(), "retune"_a, "directory"_a.none(),
             "service"_a.none(), "For kiln.tune.");
}

}  // namespace kiln::bindings
