#include "python/stream_work.hpp"

#include <atomic>

#include "python/wrappers.hpp"

namespace kiln::bindings {
namespace {

/// Counts the recordings of all threads. A launch reads this more quickly than its own thread's
/// list.
std::atomic<int> open_recordings{0};

using Recordings = std::vector<std::weak_ptr<KeptArrays>>;

Recordings& recordings() {
  thread_local Recordings open;
  std::erase_if(open, [](const auto& each) { return each.expired(); });
  return open;
}

std::optional<int> first_device(std::span<PyObject* const> values) {
  if (has_one_device()) {
    return 0;
  }
  for (PyObject* const value : values) {
    if (const std::optional<int> device = device_of_array(unwrap_array(value))) {
      return device;
    }
  }
  return std::nullopt;
}

}  // namespace

void KeptArrays::add(nb::handle object, const Array& array, bool is_written, std::string name) {
  add(share_object(object), array, is_written, std::move(name));
}

void KeptArrays::add(std::shared_ptr<void> object, const Array& array, bool is_written,
                     std::string name) {
  const auto [place, is_new] = indices_.try_emplace(
      array.buffer ? static_cast<const void*>(array.buffer.get()) : object.get(), entries_.size());
  if (is_new) {
    entries_.push_back({std::move(object), std::move(name), array.view, false});
  }
  Entry& entry = entries_[place->second];
  entry.is_written |= is_written;
  if (entry.view.address() == array.view.address()) {
    entry.view = array.view;  // It may have been transposed in place since its first use.
  }
}

void KeptArrays::mark_written(const AnyArrayView& view) {
  for (Entry& entry : entries_) {
    entry.is_written |= entry.view.address() == view.address();
  }
}

std::vector<PyObject*> KeptArrays::objects() const {
  std::vector<PyObject*> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    all.push_back(static_cast<PyObject*>(entry.object.get()));
  }
  return all;
}

std::shared_ptr<void> record_arrays(const std::shared_ptr<KeptArrays>& arrays) {
  ++open_recordings;
  const std::shared_ptr<KeptArrays> token{arrays.get(),
                                          [kept = arrays](KeptArrays* /*same*/) mutable {
                                            kept.reset();
                                            --open_recordings;
                                          }};
  recordings().emplace_back(token);
  return token;
}

bool is_recording_arrays() { return open_recordings > 0 && !recordings().empty(); }

StreamWork::StreamWork(nb::handle stream, std::span<PyObject* const> values)
    : stream_{stream.is_none() ? implied_stream(first_device(values)) : to_stream(stream)},
      submission_{stream_.ref, !stream.is_none()} {}

const Array* StreamWork::use(nb::handle object, bool to_write) {
  std::optional<Array> array = read_array(object, &stream_.ref);
  return array ? &add(std::move(*array), object, to_write) : nullptr;
}

const Array& StreamWork::require(nb::handle object, bool to_write) {
  return add(require_array(object, &stream_.ref), object, to_write);
}

AnyArrayView StreamWork::require_device_view(std::string_view name, nb::handle object,
                                             bool to_write) {
  return with_subject([&] { return name; },
                      [&] {
                        const Array& array = require(object, to_write);
                        require_on_device(array);
                        return array.view;
                      });
}

void StreamWork::use_all(const KeptArrays& arrays, bool allows_reshape) {
  for (const KeptArrays::Entry& entry : arrays.entries()) {
    with_subject([&] { return entry.name; },
                 [&] {
                   const Array& array =
                       require(static_cast<PyObject*>(entry.object.get()), entry.is_written);
                   require_unchanged(array.view, entry.view, allows_reshape);
                 });
  }
}

const Array& StreamWork::add(Array array, nb::handle object, bool to_write) {
  if (array.device >= 0 && !has_one_device()) {
    if (const int wanted = stream_.ref.device().id(); array.device != wanted) {
      fail<BadValue>("is on device {}, but the stream is on device {}", array.device, wanted);
    }
  }
  uses_.push_back({std::move(array), object, to_write});
  return uses_.back().array;
}

std::shared_ptr<void> StreamWork::begin() {
  for (const auto& [array, object, is_written] : uses_) {
    if (array.buffer) {
      submission_.use(array.buffer->order(), is_written);
    } else if (array.producer) {
      submission_.use(*array.producer);
    }
  }
  submission_.begin([&] { return stream_.to_owned(); });
  if (is_recording_arrays() && stream_.ref.is_capturing()) {
    record_for_graph();
  }

  std::vector<nb::handle> owners = others_;
  for (const auto& [array, object, is_written] : uses_) {
    if (may_be_reused_early(array)) {
      owners.push_back(object);
      owners.push_back(array.owner.is_valid() ? nb::handle{array.owner} : object);
    }
  }
  return owners.empty() ? nullptr : share_object(nb::cast(owners));
}

bool StreamWork::may_be_reused_early(const Array& array) const {
  if (array.buffer || array.view.empty()) {
    return false;
  }
  if (array.device == Array::host) {
    return detail::is_copied_later(stream_.ref.device(), array.view.address()) ||
           stream_.ref.is_capturing();
  }
  return !(array.is_reused_in_order && array.producer && submission_.precedes(*array.producer));
}

// A replay waits for the arrays, as the capture cannot.
void StreamWork::record_for_graph() const {
  for (const auto& [array, object, is_written] : uses_) {
    // The caller may close their own Buffer.
    const nb::object kept = array.buffer ? nb::cast(Closable{array.buffer}) : nb::borrow(object);
    for (const auto& recording : recordings()) {
      recording.lock()->add(kept, array, is_written, "an array of the graph");
    }
  }
}

}  // namespace kiln::bindings
