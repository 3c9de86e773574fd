#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "kiln/detail/argument.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/type.hpp"

namespace kiln {

/// Arguments whose number or types are known only at run time. A launch checks them as it does any
/// others. The list copies values, but keeps no buffer alive.
class KILN_API ArgumentList {
 public:
  /// Anything that `launch` takes.
  template <class T>
  ArgumentList& add(const T& value) {
    return append(detail::make_argument(value));
  }

  /// The number or struct of `type.size` bytes at `value`.
  ArgumentList& add_value(const void* value, const Type& type);
  /// A pointer to device memory that holds elements of `element`.
  ArgumentList& add_array(const void* address, const Type& element, bool read_only = false);

  std::size_t size() const noexcept { return state_.size(); }
  void clear() noexcept { state_.clear(); }

 private:
  friend detail::Access;

  struct Entry {
    detail::Argument argument;
    Type type;
    std::string object;
    std::shared_ptr<const AnyArrayView> array;
  };

  ArgumentList& append(const detail::Argument& argument);

  std::vector<Entry> state_;
};

}  // namespace kiln

#endif
