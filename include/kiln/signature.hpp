#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <string>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/type.hpp"

namespace kiln {

struct Parameter {
  std::string name{};  ///< Empty unless the source was at hand and gave one.
  Type type{};
  Type pointee{};          ///< What a pointer or a `StridedView` points to, without `const`.
  bool read_only = false;  ///< Whether that is `const`.
  /// In bytes, or 0 if the code does not say. No part of `==`.
  std::size_t pointee_alignment = 0;

  bool operator==(const Parameter& other) const {
    return name == other.name && type == other.type && pointee == other.pointee &&
           read_only == other.read_only;
  }
};

/// What a kernel takes.
struct Signature {
  std::vector<Parameter> parameters{};

  bool operator==(const Signature&) const = default;
};

/// As in "(float, const float*, int)".
KILN_API std::string to_string(const Signature& signature);

}  // namespace kiln

#endif
