#pragma once

#include <set>
#include <string>

#include "compile/diagnostics.hpp"

// What NVRTC's errors say about host code. They have no numbers, so these go by their text.
namespace kiln::detail {

bool refuses_host_code(const Diagnostic& diagnostic);
bool refuses_host_function(const Diagnostic& diagnostic);
bool refuses_host_variable(const Diagnostic& diagnostic);
/// NVRTC only warns of this, but nvcc refuses it.
bool uses_host_variable(const Diagnostic& diagnostic);
bool lacks_part_of_std(const Diagnostic& diagnostic);

/// Tells the errors that come of having no host library from mistakes that nvcc would refuse too.
class HostExcuses {
 public:
  explicit HostExcuses(bool uses_namespace_std) : uses_namespace_std_{uses_namespace_std} {}

  /// Takes a log's errors in order.
  bool excuses(const Message& error);

 private:
  bool uses_namespace_std_;
  std::set<std::string, std::less<>> spoilt_;  ///< The names on lines that had such an error.
};

}  // namespace kiln::detail
