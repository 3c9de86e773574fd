#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::test {

/// A parser of Kiln's own.
struct FuzzTarget {
  /// Must return or throw `Error`, whatever the input.
  void (*read)(std::string_view input);
  /// Inputs that it accepts.
  std::vector<std::string> (*seeds)();
};

const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace kiln::test
