#pragma once

#include <span>

#include "python/arrays.hpp"
#include "python/streams.hpp"

namespace kiln::bindings {

/// Arrays that some work uses each time that it is put on a stream. It keeps them alive.
class KeptArrays {
 public:
  struct Entry {
    std::shared_ptr<void> object;
    std::string name;
    const void* address;
    bool is_written;
  };

  void add(nb::handle object, const Array& array, bool is_written, std::string name);
  void mark_written(const AnyArrayView& view);
  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<PyObject*> objects() const;

 private:
  std::vector<Entry> entries_;
  std::map<const void*, std::size_t> places_;
};

/// Until it is dropped, the arrays of this thread's captured work go to `arrays`.
std::shared_ptr<void> record_arrays(const std::shared_ptr<KeptArrays>& arrays);
bool is_recording_arrays();

/// One call that puts work on a stream: which stream, and what must come first.
class Work {
 public:
  /// If `stream` is `None`, the first array among `values` gives the device.
  Work(nb::handle stream, std::span<PyObject* const> values);

  const HeldStream& stream() const { return stream_; }

  /// Gives null if `object` is no array. The result lasts as long as this. Throws `BadValue`.
  const Array* use(nb::handle object, bool to_write);
  const Array& require(nb::handle object, bool to_write);
  /// Throws if an array has moved since it was kept.
  void use_all(const KeptArrays& arrays);

  /// Orders the streams, and runs `enqueue` without the GIL.
  template <class Enqueue>
  void submit(const Enqueue& enqueue) {
    plan_waits();
    wait_for_arrays();
    const WithoutGil released;
    enqueue(stream_.ref);
    hold_back_producers();
  }

 private:
  struct Use {
    Array array;
    nb::handle object;
    bool is_written;
  };

  const Array& add(Array array, nb::handle object, bool to_write);
  void plan_waits();
  void keep_for_graph() const;
  void wait_for_arrays() const;
  void hold_back_producers() const;

  bool is_implied_;
  HeldStream stream_;
  std::vector<Use> uses_;
  std::vector<StreamRef> producers_;
  std::optional<Stream> for_buffers_;  ///< Set if a kiln.Buffer comes from another stream.
};

}  // namespace kiln::bindings
