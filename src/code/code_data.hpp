#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kiln/object_code.hpp"
#include "support/access.hpp"

namespace kiln::detail {

/// What reading a piece of code tells about it.
struct Contents {
  std::string arch;
  std::vector<KernelInfo> kernels;
  std::vector<std::string> variables;  ///< Lowered names.
  /// The bytes of the variables that its kernels may write. If there are none, two loaded copies of
  /// the code can never differ.
  std::size_t state_size = 0;

  bool operator==(const Contents&) const = default;
};

/// The lowered name of each name expression.
using LoweredNames = std::map<std::string, std::string, std::less<>>;

/// The state behind an `ObjectCode`.
struct CodeData {
  CodeType type = CodeType::cubin;
  std::string name{};
  std::string bytes{};
  Contents contents{};
  LoweredNames lowered_names{};
  std::string log{};
  std::vector<Diagnostic> diagnostics{};
  std::optional<Backend> made_by{};

  bool operator==(const CodeData&) const = default;
};

ObjectCode make_object_code(CodeData data, CacheOrigin origin = CacheOrigin::miss);

inline const CodeData& data_of(const ObjectCode& code) { return *Access::state(code); }

}  // namespace kiln::detail
