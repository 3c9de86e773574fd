// The native part of kiln.mpi. Messages go through mpi4py, so this links no MPI.

#include "python/bind.hpp"
#include "python/elements.hpp"
#include "python/stencil_arguments.hpp"

namespace kiln::bindings {
namespace {

/// Sends through the communicator of a `kiln.mpi._Transport`. It calls only mpi4py's C code: in
/// Python code a signal's handler could raise, and leave the other ranks waiting.
class PythonTransport final : public detail::Transport {
 public:
  explicit PythonTransport(nb::handle object) : object_{share_object(object)} {
    rank = nb::cast<int>(object.attr("rank"));
    ranks = nb::cast<int>(object.attr("ranks"));
    rank_in_node = nb::cast<int>(object.attr("rank_in_node"));
    takes_device_memory = nb::cast<bool>(object.attr("takes_device_memory"));
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    const nb::gil_scoped_acquire gil;
    nb::list requests;
    for (const auto& [start, messages] : {std::pair{"Irecv", receives}, {"Isend", sends}}) {
      for (const Message& each : messages) {
        const nb::tuple bytes = message_of(each.data, static_cast<std::size_t>(each.bytes), "BYTE");
        requests.append(object().attr("communicator").attr(start)(bytes, each.rank, each.tag));
      }
    }
    mpi4py().attr("Request").attr("Waitall")(requests);
  }

  void merge(std::span<std::uint64_t> words) override {
    const nb::gil_scoped_acquire gil;
    object().attr("has_communicated") = true;
    object()
        .attr("communicator")
        .attr("Allreduce")(mpi4py().attr("IN_PLACE"),
                           message_of(words.data(), words.size_bytes(), "UINT64_T"),
                           mpi4py().attr("BOR"));
  }

 private:
  nb::handle object() const { return static_cast<PyObject*>(object_.get()); }
  nb::object mpi4py() const { return object().attr("library"); }

  nb::tuple message_of(void* data, std::size_t bytes, const char* type) const {
    return nb::make_tuple(mpi4py().attr("buffer").attr("fromaddress")(as_integer(data), bytes),
                          mpi4py().attr(type));
  }

  std::shared_ptr<void> object_;
};

struct NativeDomain : mpi::BasicDomain {
  NativeDomain(const std::shared_ptr<detail::Transport>& transport, const Extents& grid,
               const mpi::DomainOptions& options)
      : BasicDomain{transport, grid, options} {}

  using BasicDomain::gather_bytes;
  using BasicDomain::scatter_bytes;
};

struct NativeStep {
  KeptArrays arrays;
  NamedFields fields;
  mpi::BoundStencil stencil;
  Device device;
};

/// The given stream, or else the current one of the domain's device, whichever device the arrays
/// are on.
nb::object stream_for(Device device, const StreamObject& stream) {
  return stream.is_none() ? nb::cast(Closable{implied_stream(device.id()).to_owned()})
                          : nb::borrow(stream);
}

/// Calls `enqueue` with a stream that waits for the array `local`, and with that array's view.
void with_local(const NativeDomain& domain, const StreamObject& stream, nb::handle local,
                bool is_written,
                const std::function<void(StreamRef, const AnyArrayView&)>& enqueue) {
  const nb::object on = stream_for(domain.device(), stream);
  StreamWork work{on, std::array{local.ptr()}};
  const AnyArrayView view = work.require_device_view("the local array", local, is_written);
  work.submit_compiling([&](StreamRef given) { enqueue(given, view); });
}

void submit_step(const NativeStep& step, const StreamObject& stream, const KeptArrays& used,
                 const std::function<void(StreamRef)>& enqueue) {
  const nb::object on = stream_for(step.device, stream);
  StreamWork work{on, used.objects()};
  work.use_all(used);
  work.submit_compiling(enqueue);
}

std::optional<std::int64_t> iterate_step(const NativeStep& self, std::int64_t steps,
                                         const FeedObject& names, const StreamObject& stream,
                                         const UntilObject& bounds,
                                         std::optional<std::int64_t> every, const PlanObject& plan,
                                         std::optional<std::int64_t> first_step) {
  const Feed feed = to_feed(names);
  const std::optional<Until> until = to_until(bounds, every);
  const LoopOptions options{.plan = to_optional_plan(plan), .first_step = first_step};
  KeptArrays used = self.arrays;
  mark_state_written(self.fields, feed, used);
  std::optional<std::int64_t> taken;
  submit_step(self, stream, used, [&](StreamRef on) {
    if (until) {
      taken = self.stencil.iterate_until(on, steps, *until, feed, options);
    } else {
      self.stencil.iterate(on, steps, feed, options);
    }
  });
  return taken;
}

/// Calls a method that describes a loop.
auto describe_loop(const NativeStep& self, auto method, const FeedObject& feed,
                   const PlanObject& plan) {
  return compile_without_gil(
      [&, pairs = to_feed(feed), options = LoopOptions{.plan = to_optional_plan(plan)}] {
        return (self.stencil.*method)(pairs, options);
      });
}

void bind_step(nb::module_& module) {
  nb::class_<NativeStep>(module, "StencilOnDomain", "For kiln.mpi.")
      .def(
          "run",
          [](const NativeStep& self, const StreamObject& stream) {
            submit_step(self, stream, self.arrays, [&](StreamRef on) { self.stencil.run(on); });
          },
          "stream"_a = nb::none())
      .def("iterate", &iterate_step, "steps"_a, "feed"_a = nb::none(), "stream"_a = nb::none(),
           "until"_a = nb::none(), "every"_a = nb::none(), "plan"_a = nb::none(),
           "first_step"_a = nb::none())
      .def("set", [](const NativeStep& self, const std::string& scalar,
                     double value) { self.stencil.set(scalar, value); })
      .def("set_first_step",
           [](const NativeStep& self, std::int64_t step) { self.stencil.set_first_step(step); })
      .def("fetch", [](const NativeStep& self,
                       const std::string& reduction) { return self.stencil.fetch(reduction); })
      .def_prop_ro("box", [](const NativeStep& self) { return to_python(self.stencil.box()); })
      .def(
          "plan",
          [](const NativeStep& self, const FeedObject& feed, const PlanObject& plan) {
            return to_python(describe_loop(self, &mpi::BoundStencil::plan, feed, plan));
          },
          "feed"_a = nb::none(), "plan"_a = nb::none())
      .def(
          "schedule",
          [](const NativeStep& self, const FeedObject& feed, const PlanObject& plan) {
            return describe_loop(self, &mpi::BoundStencil::schedule, feed, plan);
          },
          "feed"_a = nb::none(), "plan"_a = nb::none())
      .def(
          "traffic",
          [](const NativeStep& self, const FeedObject& feed,
             const PlanObject& plan) -> KILN_ANNOTATED("tuple[int, int, int]") {
            const auto [steps, messages, bytes] =
                describe_loop(self, &mpi::BoundStencil::traffic, feed, plan);
            return nb::object{nb::make_tuple(steps, messages, bytes)};
          },
          "feed"_a = nb::none(), "plan"_a = nb::none());
}

void make_domain(NativeDomain* self, const AnyObject& transport, const AnyObject& shape,
                 const AnyObject& blocks, const AnyObject& halo, const DeviceObject& device,
                 std::optional<bool> sends_device_memory, std::vector<std::size_t> loopback) {
  const mpi::DomainOptions options{
      to_extents(blocks, "blocks"), to_extents(halo, "the halo"),
      device.is_none() ? std::nullopt : std::optional{to_device(device)}, sends_device_memory,
      std::move(loopback)};
  const Extents grid = to_extents(shape, "the shape");
  const auto python_transport = std::make_shared<PythonTransport>(transport);
  without_gil([&] { new (self) NativeDomain{python_transport, grid, options}; });
}

void scatter_field(const NativeDomain& self, const AnyObject& whole, const AnyObject& local,
                   int root, std::size_t batch_axes, const StreamObject& stream) {
  const std::optional<Array> from =
      whole.is_none() ? std::nullopt : std::optional{require_array(whole, nullptr)};
  with_local(self, stream, local, true, [&](StreamRef on, const AnyArrayView& to) {
    Extents shape = to.shape();
    for (std::size_t axis = 0; axis < self.shape().size() && batch_axes + axis < to.rank();
         ++axis) {
      shape[batch_axes + axis] = self.shape()[axis];
    }
    if (from && (from->view.shape() != shape ||
                 !detail::is_same_element(from->view.element(), to.element()))) {
      fail("the whole field is {} {}, but with a batch_axes of {} must be {} {}",
           to_string(from->view.shape()), to_string(from->view.element()), batch_axes,
           to_string(shape), to_string(to.element()));
    }
    const std::span bytes{from ? static_cast<const std::byte*>(from->view.address()) : nullptr,
                          from ? from->view.size() * to.element().size : 0};
    self.scatter_bytes(on, bytes, to, {root, batch_axes});
  });
}

AnyObject gather_field(const NativeDomain& self, const AnyObject& local, int root,
                       std::size_t batch_axes, const StreamObject& stream) {
  nb::object whole = nb::none();
  with_local(self, stream, local, false, [&](StreamRef on, const AnyArrayView& from) {
    self.gather_bytes(on, from, {root, batch_axes}, [&](const Extents& shape) {
      const nb::gil_scoped_acquire gil;
      whole =
          nb::module_::import_("numpy").attr("empty")(to_python(shape), dtype_of(from.element()));
      return std::bit_cast<void*>(nb::cast<std::uintptr_t>(whole.attr("ctypes").attr("data")));
    });
  });
  return whole;
}

NativeStep bind_to_domain(const NativeDomain& self, const PyStencil& stencil,
                          const nb::args& mapping, const nb::kwargs& named) {
  const ConfiguredStencil configured = stencil.get();
  StencilArguments given{configured, by_name(mapping, named)};
  return {std::move(given.kept), std::move(given.fields), without_gil([&] {
            return self.bind(configured.stencil, given.values, configured.options);
          }),
          self.device()};
}

}  // namespace

void bind_domain(nb::module_& module) {
  bind_step(module);
  module.def(
      "fail_together",
      [](const AnyObject& transport, const std::string& message, bool is_of_arguments) {
        const auto python_transport = std::make_shared<PythonTransport>(transport);
        without_gil([&] {
          detail::together(python_transport, [&] {
            if (is_of_arguments) {
              throw ArgumentError{message};
            }
            throw Error{message};
          });
        });
      },
      "For kiln.mpi.");
  nb::class_<NativeDomain>(module, "BasicDomain", "For kiln.mpi.")
      .def("__init__", &make_domain, "transport"_a, "shape"_a, "blocks"_a, "halo"_a,
           "device"_a.none(), "sends_device_memory"_a.none(), "loopback"_a)
      .def_prop_ro("device", &NativeDomain::device)
      .def_prop_ro("sends_device_memory", &NativeDomain::sends_device_memory)
      .def_prop_ro("shape", [](const NativeDomain& self) { return to_python(self.shape()); })
      .def_prop_ro("blocks", [](const NativeDomain& self) { return to_python(self.blocks()); })
      .def_prop_ro("halo", [](const NativeDomain& self) { return to_python(self.halo()); })
      .def_prop_ro("block", [](const NativeDomain& self) { return to_python(self.block()); })
      .def_prop_ro("local_shape",
                   [](const NativeDomain& self) { return to_python(self.local_shape()); })
      .def("together", [](const NativeDomain& self) { without_gil([&] { self.together([] {}); }); })
      .def("scatter", &scatter_field, "whole"_a.none(), "local"_a, "root"_a, "batch_axes"_a,
           "stream"_a.none())
      .def("gather", &gather_field, "local"_a, "root"_a, "batch_axes"_a, "stream"_a.none())
      .def(
          "exchange",
          [](const NativeDomain& self, const AnyObject& local, const std::vector<std::size_t>& wrap,
             std::size_t batch_axes, const StreamObject& stream) {
            with_local(self, stream, local, true, [&](StreamRef on, const AnyArrayView& array) {
              self.exchange(on, array, {wrap, batch_axes});
            });
          },
          "local"_a, "wrap"_a, "batch_axes"_a, "stream"_a.none())
      .def("bind", &bind_to_domain);
}

}  // namespace kiln::bindings
