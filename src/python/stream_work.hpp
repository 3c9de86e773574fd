#pragma once

#include <deque>
#include <span>

#include "python/arrays.hpp"
#include "python/streams.hpp"

// Orders a call's GPU work after that of its arrays' streams, and keeps the arrays alive until it
// is done.
namespace kiln::bindings {

/// The arrays of a bound stencil or a graph, which each run uses again. It keeps them alive.
class KeptArrays {
 public:
  struct Entry {
    std::shared_ptr<void> object;
    std::string name;
    AnyArrayView view;  ///< As it was given.
    bool is_written;
  };

  void add(nb::handle object, const Array& array, bool is_written, std::string name);
  /// Adds an array whose object has been through `share_object` already.
  void add(std::shared_ptr<void> object, const Array& array, bool is_written, std::string name);
  void reserve(std::size_t more) { entries_.reserve(entries_.size() + more); }
  void mark_written(const AnyArrayView& view);
  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<PyObject*> objects() const;

 private:
  std::vector<Entry> entries_;
  std::map<const void*, std::size_t> indices_;
};

/// Until the result is dropped, the arrays of this thread's captured work are added to `arrays`.
std::shared_ptr<void> record_arrays(const std::shared_ptr<KeptArrays>& arrays);
bool is_recording_arrays();

/// One call that puts work on a stream: which stream, and the arrays that it uses.
class StreamWork {
 public:
  /// If `stream` is `None`, the first array among `values` gives the device.
  StreamWork(nb::handle stream, std::span<PyObject* const> values);

  const BorrowedStream& stream() const { return stream_; }

  /// Reads an array and adds it, or returns null if `object` is none. The result lasts as long as
  /// this. Throws `BadValue`.
  const Array* use(nb::handle object, bool to_write);
  /// As `use`, but throws `BadValue` if `object` is no array.
  const Array& require(nb::handle object, bool to_write);
  /// As `require`, for an array that kernels must be able to access. Errors call it `name`.
  AnyArrayView require_device_view(std::string_view name, nb::handle object, bool to_write);
  /// Adds an array that has already been read for this stream.
  const Array& add(Array array, nb::handle object, bool to_write);
  /// Adds kept arrays. Throws if one has changed since it was kept; see `require_unchanged`.
  void use_all(const KeptArrays& arrays, bool allows_reshape = false);
  /// Keeps an object that is no array, such as a texture, until the work is done.
  void keep(nb::handle object) { others_.push_back(object); }

  /// Orders the streams, and runs `enqueue` without the GIL.
  template <class Enqueue>
  void submit(const Enqueue& enqueue) {
    std::shared_ptr<void> owners = begin();
    const WithoutGil released;
    enqueue(stream_.ref);
    submission_.end(std::move(owners));
  }

  /// As `submit`, for work that may compile kernels first.
  template <class Enqueue>
  void submit_compiling(const Enqueue& enqueue) {
    submit([&](StreamRef on) {
      const CompileScope may_compile;
      enqueue(on);
    });
  }

 private:
  struct ArrayUse {
    Array array;
    nb::handle object;
    bool is_written;
  };

  /// Makes the stream wait for the arrays. Returns what must live until the work is done, or null.
  std::shared_ptr<void> begin();
  bool may_be_reused_early(const Array& array) const;
  void record_for_graph() const;

  BorrowedStream stream_;
  detail::Submission submission_;
  std::deque<ArrayUse> uses_;
  std::vector<nb::handle> others_;
};

}  // namespace kiln::bindings
