#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/precompiled/identifier_set.hpp"
#include "compile/source/source_adapter.hpp"

namespace kiln::detail {

/// The value of each moved macro while headers are precompiled. If it appears in the expanded text,
/// the headers build that macro's name by token pasting, and the macro cannot move.
inline constexpr std::string_view macro_sentinel = "__kiln_tripwire";

/// A program, rearranged so that programs which differ only in their macros can share a precompiled
/// header: each macro that the headers do not need moves from before the includes to behind them.
struct Split {
  Digest key;                   ///< Equal for programs that can share a header.
  std::string head;             ///< Directives, up to the one that ends a precompiled header.
  std::string body;             ///< The rest, on its own line numbers.
  Flags flags;                  ///< Without the macros that have moved into the body.
  std::set<std::string> moved;  ///< The names of those macros.
  /// Digests of the clauses that could move: those that stayed in the head, and all of them.
  std::set<Digest> kept_macros;
  std::set<Digest> all_macros;
};

/// Some of the includes that a program begins with, and the macros that come before them. It refers
/// to the input that it was found in.
class Prefix {
 public:
  /// Longest first: all the leading includes, and then up to each of the program's own headers.
  static std::vector<Prefix> all_of(const NvrtcInput& input, const SourceTree& tree,
                                    const Roots& roots);

  /// A digest of the prefix without the macros that can move.
  const Digest& identity() const { return identity_; }
  bool has_includes() const { return has_includes_; }

  /// Moves every macro behind the includes, unless they or what stays before them mention it.
  Split split(const IdentifierSet& mentioned) const;

  /// A flag, a directive, or a whole `#if` group.
  struct Clause {
    std::string_view text;
    const Flag* flag = nullptr;
    std::vector<std::string_view> macros{};  ///< What it defines or tests. Empty if it cannot move.
    std::vector<Include> includes{};
    bool has_includes = false;  ///< Even if a macro hides the header's name.
  };

 private:
  Prefix(const NvrtcInput& input, std::vector<Clause> clauses, const SourceTree& tree,
         const Roots& roots);

  std::vector<bool> choose_kept(const IdentifierSet& mentioned) const;

  const NvrtcInput* input_;
  std::vector<Clause> clauses_;
  Digest identity_;
  bool has_includes_ = false;
};

}  // namespace kiln::detail
