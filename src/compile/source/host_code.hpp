#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// Sets aside the host functions and variables of one file, which NVRTC refuses. It blanks text and
/// never moves any, so lines and columns stay as they were.
class HostCode {
 public:
  struct Error {
    const Diagnostic* diagnostic;
    std::size_t offset;
    bool is_excused;  ///< A host compiler would not have found fault there.
  };

  explicit HostCode(std::string& text) : text_{text} {}

  /// Reduces each host function that `errors` show to a declaration, unless it is `constexpr`, and
  /// removes host code that needs the host's library. Code with a real mistake in it stays.
  void set_aside(const std::vector<Error>& errors);

  /// The functions that have lost their bodies.
  const std::vector<std::string>& functions() const { return functions_; }

 private:
  struct Extent {
    std::size_t start;
    std::size_t body;  ///< `end` if it has none.
    std::size_t end;
  };

  void add_function(std::size_t offset, const std::vector<Error>& errors);
  void add_variable(std::size_t offset, const std::vector<Error>& errors);
  void add_unparsed(std::size_t offset);
  std::size_t offset_of(std::string_view token) const;
  void remove_body(Extent& extent);
  void remove_error_at(std::size_t offset);

  std::string& text_;
  std::vector<Extent> extents_;
  std::vector<std::string> functions_;
};

}  // namespace kiln::detail
