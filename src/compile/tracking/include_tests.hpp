#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/includes.hpp"

namespace kiln::detail {

/// Works out what `__has_include` may have been asked, which the listing does not tell. It follows
/// macros that wrap it and macros that name a header, and errs towards too many.
class IncludeTests {
 public:
  struct Test {
    Include include;
    std::optional<Place> asker;  ///< The testing file. Nothing within a macro, which any may use.
  };

  /// Takes each directive that may have been evaluated.
  void add(std::string_view directive, const Place& file);
  /// Takes the macros that `-D` flags define.
  void add_flags(const Flags& flags);

  /// Nothing if some operand is built in a way that cannot be followed.
  std::optional<std::vector<Test>> tests() const;

 private:
  struct Directive {
    std::string macro;  ///< Empty for a condition.
    std::set<std::string> parameters;
    std::string text;
    Place file;

    /// Whether this macro only forwards its one parameter as `operand`.
    bool passes_on(std::string_view operand) const;
  };

  void add_with_expansions(const Test& test, int depth, std::vector<Test>& tests) const;
  bool resolve(std::string_view operand, const Directive& user, int depth,
               std::vector<Test>& tests) const;

  std::vector<Directive> directives_;
};

}  // namespace kiln::detail
