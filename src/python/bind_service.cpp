// What python/kiln/_service.py builds CompileService on.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

using PyService = Closable<CompileService>;
using PyFuture = Closable<CodeFuture>;

Job to_job(nb::handle job) {
  const nb::object producer = job.attr("producer");
  const CodeType type = to_code_type(job.attr("code_type"));
  auto names = convert<std::vector<std::string>>(job.attr("name_expressions"),
                                                 "the list of name expressions");
  if (nb::isinstance<Closable<Program>>(producer)) {
    return {nb::cast<const Closable<Program>&>(producer).get(), type, std::move(names)};
  }
  if (!nb::isinstance<Closable<Linker>>(producer)) {
    fail("a job needs a Program or a Linker, but has {}", show(producer));
  }
  if (!names.empty()) {
    fail("a link takes no name expressions; those of its inputs carry over");
  }
  return {nb::cast<const Closable<Linker>&>(producer).get(), type};
}

std::vector<PyFuture> submit(const PyService& self, const nb::list& jobs, int priority,
                             std::optional<double> time_limit, const AnyObject& on_progress) {
  std::vector<Job> batch;
  for (const nb::handle job : jobs) {
    batch.push_back(to_job(job));
  }
  JobOptions options{.priority = priority};
  if (time_limit) {
    options.time_limit = to_duration(*time_limit, "time_limit");
  }
  if (!on_progress.is_none()) {
    options.on_progress = [held = share_object(on_progress)](const Progress& progress) {
      with_gil([&] {
        nb::handle{static_cast<PyObject*>(held.get())}(
            progress.total, progress.done, progress.cached, progress.failed, progress.latest);
      });
    };
  }
  const auto futures =
      without_gil([&, service = self.get()] { return service.submit(batch, options); });
  return {futures.begin(), futures.end()};
}

std::optional<ObjectCode> result_of(const CodeFuture& future) {
  try {
    return future.get();
  } catch (const CancelledError&) {
    return std::nullopt;
  }
}

}  // namespace

void bind_service(nb::module_& module) {
  nb::class_<PyFuture>{module, "NativeFuture"}
      .def("result", method_without_gil<CodeFuture>(&result_of), "None if it was cancelled.")
      .def("cancel", method_without_gil<CodeFuture>(&CodeFuture::cancel))
      .def("on_done", [](const PyFuture& self, const AnyObject& callback) {
        self.get().on_done([held = share_object(callback)](const CodeFuture& /*future*/) {
          with_gil([&] { nb::handle{static_cast<PyObject*>(held.get())}(); });
        });
      });

  nb::class_<PyService>{module, "NativeService", nb::is_weak_referenceable{}}
      .def(
          "__init__",
          [](PyService* self, int max_workers, double idle_time, double time_limit,
             std::uint64_t max_worker_memory, const std::optional<std::filesystem::path>& helper) {
            new (self) PyService{CompileService{{max_workers, to_duration(idle_time, "idle_time"),
                                                 to_duration(time_limit, "time_limit"),
                                                 max_worker_memory, helper.value_or("")}}};
          },
          "max_workers"_a, "idle_time"_a, "time_limit"_a, "max_worker_memory"_a, "helper"_a.none())
      .def("submit", &submit, "jobs"_a, "priority"_a, "time_limit"_a.none(), "on_progress"_a.none())
      .def("close", method_without_gil<CompileService>(&CompileService::close))
      .def("counters", [](const PyService& self) {
        const ServiceCounters counts = self.get().counters();
        return std::vector<std::uint64_t>{counts.submitted, counts.shared, counts.runs,
                                          static_cast<std::uint64_t>(counts.workers)};
      });
}

}  // namespace kiln::bindings
