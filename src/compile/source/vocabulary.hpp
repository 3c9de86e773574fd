#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace kiln::detail {

/// The identifiers that a program's own text mentions. They decide which stand-ins and predefined
/// macros it gets.
class Vocabulary {
 public:
  using Names = std::set<std::string, std::less<>>;

  void add(std::string_view text);

  /// Whether the program mentions `name`, and does not declare a type of that name itself.
  bool needs(std::string_view name) const { return words_.contains(name) && !declares(name); }
  bool declares(std::string_view name) const { return own_types_.contains(name); }
  const Names& words() const { return words_; }
  /// The words in its `#if` lines.
  const Names& tested() const { return tested_; }
  /// The words in its `#define` lines.
  const Names& in_macros() const { return in_macros_; }
  /// What follows `#undef`.
  const Names& undefined() const { return undefined_; }
  /// The headers that it includes by literal names.
  const Names& includes() const { return includes_; }
  /// What follows `std::`.
  const Names& from_std() const { return from_std_; }
  bool uses_namespace_std() const { return uses_namespace_std_; }
  /// Whether it adds to `std`, as code does that was adapted to a compiler with no standard
  /// library.
  bool opens_namespace_std() const { return opens_namespace_std_; }

 private:
  void add_directive(std::string_view directive);

  Names words_;
  Names tested_;
  Names in_macros_;
  Names undefined_;
  Names includes_;
  Names own_types_;
  Names from_std_;
  bool uses_namespace_std_ = false;
  bool opens_namespace_std_ = false;
};

}  // namespace kiln::detail
