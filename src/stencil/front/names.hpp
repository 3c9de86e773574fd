#pragma once

#include <map>
#include <set>

#include "stencil/front/syntax.hpp"
#include "stencil/ir/program.hpp"

namespace kiln::detail {

inline constexpr std::size_t max_call_depth = 32;

/// The calls that lead to the place being read, so that an error there can list them.
class CallChain {
 public:
  explicit CallChain(std::string_view file) : file_{file} {}

  template <class... Arguments>
  [[noreturn]] void fail(Position position, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) const {
    fail_at(file_, position, "{}{}", fmt::format(format, std::forward<Arguments>(arguments)...),
            describe());
  }

  /// Throws if the call is recursive, or too deep.
  void enter(const Node& call);
  void leave() { calls_.pop_back(); }

 private:
  std::string describe() const;

  std::string_view file_;
  std::vector<const Node*> calls_;
};

enum class NameKind : std::uint8_t { field, scalar, temporary, reduction, series, points };

/// The symbol table: what each name of a text stands for. A function's locals hide the globals.
struct Names {
  struct Declaration {
    NameKind kind;
    /// The index among the program's symbols of that kind. A series may be a reduction too.
    std::size_t slot;
    Position position;  ///< Of its first assignment, or else of its first use.
  };

  std::map<std::string, Declaration> globals;
  std::map<std::string, const Function*> functions;
  /// Each function's parameters and temporaries.
  std::map<const Function*, std::map<std::string, Position>> locals;
};

/// Adds the text's symbols to `program`, in the order of the text, and checks every call. Throws
/// `StencilError`.
Names resolve_names(const Syntax& syntax, ir::Program& program);

}  // namespace kiln::detail
