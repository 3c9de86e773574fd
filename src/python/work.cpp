#include "python/work.hpp"

namespace kiln::bindings {
namespace {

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
    if (const std::optional<int> device = device_of_array(value)) {
      return device;
    }
  }
  return std::nullopt;
}

}  // namespace

void KeptArrays::add(nb::handle object, const Array& array, bool is_written, std::string name) {
  const auto [place, is_new] = places_.try_emplace(
      array.buffer ? static_cast<const void*>(array.buffer.get()) : object.ptr(), entries_.size());
  if (is_new) {
    entries_.push_back({share_object(object), std::move(name), array.view.address(), false});
  }
  entries_[place->second].is_written |= is_written;
}

void KeptArrays::mark_written(const AnyArrayView& view) {
  for (Entry& entry : entries_) {
    entry.is_written |= entry.address == view.address();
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
  const auto token = std::make_shared<std::shared_ptr<KeptArrays>>(arrays);
  recordings().emplace_back(std::shared_ptr<KeptArrays>{token, arrays.get()});
  return token;
}

bool is_recording_arrays() { return !recordings().empty(); }

Work::Work(nb::handle stream, std::span<PyObject* const> values)
    : is_implied_{stream.is_none()},
      stream_{is_implied_ ? implied_stream(first_device(values)) : to_stream(stream)} {
  uses_.reserve(values.size());
}

const Array* Work::use(nb::handle object, bool to_write) {
  std::optional<Array> array = read_array(object, &stream_.ref);
  return array ? &add(std::move(*array), object, to_write) : nullptr;
}

const Array& Work::require(nb::handle object, bool to_write) {
  return add(require_array(object, &stream_.ref), object, to_write);
}

void Work::use_all(const KeptArrays& arrays) {
  for (const KeptArrays::Entry& entry : arrays.entries()) {
    naming([&] { return entry.name; },
           [&] {
             const Array& array =
                 require(static_cast<PyObject*>(entry.object.get()), entry.is_written);
             if (array.view.address() != entry.address) {
               fail<BadValue>("has moved to other memory since it was given, as after a resize");
             }
           });
  }
}

const Array& Work::add(Array array, nb::handle object, bool to_write) {
  if (array.device >= 0 && !has_one_device()) {
    if (const int wanted = stream_.ref.device().id(); array.device != wanted) {
      fail<BadValue>("is on device {}, but the stream is on device {}", array.device, wanted);
    }
  }
  uses_.push_back({std::move(array), object, to_write});
  return uses_.back().array;
}

void Work::plan_waits() {
  bool moves_buffer = false;
  for (const auto& [array, object, is_written] : uses_) {
    moves_buffer =
        moves_buffer || (array.buffer && !array.buffer->is_ready_on(stream_.ref, is_written));
    if (array.producer && !is_same_stream(*array.producer, stream_.ref) &&
        std::ranges::count(producers_, *array.producer) == 0) {
      producers_.push_back(*array.producer);
    }
  }
  // Captured work does not run now, and may not wait for work outside. A replay waits instead.
  if ((moves_buffer || !producers_.empty() || !recordings().empty()) &&
      stream_.ref.is_capturing()) {
    producers_.clear();
    keep_for_graph();
  } else if (moves_buffer) {
    for_buffers_ = stream_.keep();
  }
}

void Work::keep_for_graph() const {
  for (const auto& [array, object, is_written] : uses_) {
    nb::object kept = nb::borrow(object);
    if (array.buffer) {
      array.buffer->memory().mark_exported();
      kept = nb::cast(Closable{array.buffer});  // The caller may close theirs.
    }
    for (const auto& recording : recordings()) {
      recording.lock()->add(kept, array, is_written, "an array of the graph");
    }
  }
}

void Work::wait_for_arrays() const {
  for (const StreamRef producer : producers_) {
    follow(stream_.ref, producer);
  }
  if (for_buffers_) {
    for (const auto& [array, object, is_written] : uses_) {
      if (array.buffer && !array.buffer->is_ready_on(stream_.ref, is_written)) {
        array.buffer->prepare(*for_buffers_, is_written);
      }
    }
  }
}

// A caller who named no stream cannot wait for it, so their libraries' later work must.
void Work::hold_back_producers() const {
  if (is_implied_) {
    for (const StreamRef producer : producers_) {
      producer.wait(stream_.ref);
    }
  }
}

}  // namespace kiln::bindings
