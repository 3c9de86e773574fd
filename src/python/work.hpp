#pragma once

#include <deque>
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
    AnyArrayView view;  ///< As it was given.
    bool is_written;
  };

  void add(nb::handle object, const Array& array, bool is_written, std::string name);
  /// The same for an object that is already shared.
  void add(std::shared_ptr<void> object, const Array& array, bool is_written, std::string name);
  void reserve(std::size_t more) { entries_.reserve(entries_.size() + more); }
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

/// One call that puts work on a stream: which stream, and the arrays that it uses.
class Work {
 public:
  /// If `stream` is `None`, the first array among `values` gives the device.
  Work(nb::handle stream, std::span<PyObject* const> values);

  const HeldStream& stream() const { return stream_; }

  /// Gives null if `object` is no array. The result lasts as long as this. Throws `BadValue`.
  const Array* use(nb::handle object, bool to_write);
  const Array& require(nb::handle object, bool to_write);
  /// For one that has been read for this stream.
  const Array& add(Array array, nb::handle object, bool to_write);
  /// Throws if an array has changed since it was kept. See `require_unchanged`.
  void use_all(const KeptArrays& arrays, bool allows_reshape = false);
  /// Keeps what is no array, such as a texture, until the work is done.
  void keep(nb::handle object) { others_.push_back(object); }

  /// Orders the streams, and runs `enqueue` without the GIL.
  template <class Enqueue>
  void submit(const Enqueue& enqueue) {
    std::shared_ptr<void> owners = begin();
    const WithoutGil released;
    enqueue(stream_.ref);
    submission_.end(std::move(owners));
  }

 private:
  struct Use {
    Array array;
    nb::handle object;
    bool is_written;
  };

  /// Returns what must live until the work is done, or null.
  std::shared_ptr<void> begin();
  bool may_be_reused_early(const Array& array) const;
  void record_for_graph() const;

  HeldStream stream_;
  detail::Submission submission_;
  std::deque<Use> uses_;
  std::vector<nb::handle> others_;
};

}  // namespace kiln::bindings
