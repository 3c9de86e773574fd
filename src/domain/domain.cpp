#include "kiln/domain.hpp"

#include <fmt/format.h>

#include "domain/domain_step.hpp"
#include "domain/global_field.hpp"
#include "domain/halo_exchange.hpp"
#include "stencil/gradient/views.hpp"
#include "support/access.hpp"

namespace kiln::detail {
namespace {

std::shared_ptr<DomainState> make_domain(const std::shared_ptr<Transport>& transport,
                                         const Extents& shape, const mpi::DomainOptions& options) {
  const Communicator communicator{transport};
  communicator.agree("Domain", [&] {
    return Fingerprint{{"the shape", to_string(shape)},
                       {"the blocks", to_string(options.blocks)},
                       {"the halo", to_string(options.halo)},
                       {"the loopback", fmt::format("({})", fmt::join(options.loopback, ", "))}};
  });
  std::shared_ptr<DomainState> state;
  communicator.together("Domain", [&] {
    state = std::make_shared<DomainState>(transport, shape, options);
    state->device.make_current();
  });
  return state;
}

}  // namespace

void together(std::shared_ptr<Transport> transport, const std::function<void()>& work) {
  Communicator{std::move(transport)}.together("together", work);
}

}  // namespace kiln::detail

namespace kiln::mpi {

using namespace detail;

BasicDomain::BasicDomain(const std::shared_ptr<Transport>& transport, const Extents& shape,
                         const DomainOptions& options)
    : state_{make_domain(transport, shape, options)} {}

int BasicDomain::rank() const noexcept { return state_->communicator.rank(); }

int BasicDomain::ranks() const noexcept { return state_->communicator.size(); }

Device BasicDomain::device() const noexcept { return state_->device; }

bool BasicDomain::sends_device_memory() const noexcept { return state_->sends_device_memory; }

const Extents& BasicDomain::shape() const noexcept { return state_->decomposition.shape; }

const Extents& BasicDomain::blocks() const noexcept { return state_->decomposition.blocks; }

const Box& BasicDomain::block() const noexcept { return state_->block; }

const Extents& BasicDomain::halo() const noexcept { return state_->halo; }

Extents BasicDomain::local_shape(const OtherAxes& others) const {
  return joined(joined(others.batch, extents_of(state_->local_cells())), others.components);
}

void BasicDomain::together(const std::function<void()>& work) const {
  state_->communicator.together("together", work);
}

void BasicDomain::scatter_bytes(StreamRef stream, std::span<const std::byte> whole,
                                const AnyArrayView& local, const RootOptions& options) const {
  std::unique_ptr<GlobalField> field;
  state_->communicator.agree("scatter", [&] {
    state_->require_stream(stream);
    field = std::make_unique<GlobalField>(*state_, local, options, true);
    if (field->is_root() && whole.size() != bytes_of(field->prototype())) {
      fail("the whole field has {} elements, but needs those of the shape {}",
           whole.size() / local.element().size, to_string(field->prototype().shape()));
    }
    return field->fingerprint();
  });
  const std::vector<std::byte> own = field->scatter(whole.data());
  state_->communicator.together(
      "scatter", [&] { ArrayCopier{state_->copy_stencil, stream}.upload(own, field->own()); });
}

void BasicDomain::gather_bytes(StreamRef stream, const AnyArrayView& local,
                               const RootOptions& options,
                               const std::function<void*(const Extents&)>& allocate) const {
  std::unique_ptr<GlobalField> field;
  std::vector<std::byte> own;
  void* whole = nullptr;
  state_->communicator.agree("gather", [&] {
    state_->require_stream(stream);
    field = std::make_unique<GlobalField>(*state_, local, options, false);
    own = ArrayCopier{state_->copy_stencil, stream}.download(field->own());
    whole = field->is_root() ? allocate(field->prototype().shape()) : nullptr;
    return field->fingerprint();
  });
  field->gather(std::move(own), static_cast<std::byte*>(whole));
}

void BasicDomain::exchange(StreamRef stream, const AnyArrayView& local,
                           const ExchangeOptions& options) const {
  const std::vector<std::size_t>& wrap = options.wrap;
  const std::size_t batch_axes = options.batch_axes;
  DomainState& domain = *state_;
  std::shared_ptr<HaloExchange>& exchange = domain.last_exchange;
  Patch patch;
  domain.communicator.agree("exchange", [&] {
    domain.require_stream(stream);
    const Halo halo{domain.halo, domain.axis_flags(wrap, "wrap")};
    patch = domain.patch_of(local, batch_axes, true);
    Fingerprint fingerprint = GlobalField{domain, local, {0, batch_axes}, true}.fingerprint();
    fingerprint.emplace_back("the axes that wrap", fmt::format("({})", fmt::join(wrap, ", ")));
    if (fingerprint != domain.last_fingerprint) {
      domain.stream.synchronize();
      exchange = std::make_shared<HaloExchange>(domain, halo, patch, Slots{0});
      domain.last_fingerprint = fingerprint;
    }
    ViewPairs pairs;
    exchange->add_packing(pairs, patch);
    ArrayCopier{domain.copy_stencil, stream}.copy(std::move(pairs));
    exchange->start(stream);
    return fingerprint;
  });
  exchange->send_and_receive();
  domain.communicator.together("exchange", [&] {
    exchange->unpack(domain.copy_stencil, {&patch}, patch.cells);
    stream.wait(domain.stream);
  });
}

BoundStencil BasicDomain::bind(const Stencil& stencil,
                               const std::vector<StencilArgument>& arguments,
                               const BindOptions& options) const {
  state_->communicator.agree("bind", [&] { return fingerprint_of(stencil, options); });
  std::shared_ptr<DomainStep> step;
  state_->communicator.agree("bind", [&] {
    step = std::make_shared<DomainStep>(state_.owner(), Access::state(stencil).owner(), arguments,
                                        options);
    return step->fingerprint_of_arrays();
  });
  return Access::make<BoundStencil>(std::move(step));
}

}  // namespace kiln::mpi
