#pragma once

#include <unordered_map>

#include "stencil/ir/program.hpp"

namespace kiln::detail::ir {

/// The type to which an operation converts its operands.
ValueType working_type(const Program& program, const Value& value);
ValueType result_type(const Program& program, const Value& value);
/// The type in which a scatter sums its amounts, and adds them to a cell.
ValueType summing_type(const Program& program, const Value& scatter);

/// Adds values to a program. It gives each its type, shares equal ones, and makes those
/// simplifications that change no bit of a result.
class Builder {
 public:
  /// Copies all of `like` but its values. The results still have their old ids until `finish`.
  explicit Builder(const Program& like);

  Id add(Value value);
  Id add(Op op, std::vector<Id> operands) { return add(Value{op, std::move(operands)}); }
  Id number(double number) { return add({.op = Op::number, .number = number}); }
  Id whole(std::int64_t number) { return add({.op = Op::whole, .whole = number}); }
  Id read(Id array, const Offset& offset) {
    return add({.op = Op::read, .operands = {array}, .offset = offset});
  }
  /// Gives a value the user's name, unless it has a name already, is an array or has no operands.
  void name(Id id, const std::string& name, int line);

  const Value& operator[](Id id) const { return program[id]; }

  /// Returns the program without its dead values. `moved` maps the old id of each result of `like`
  /// to its new id.
  Program finish(const std::function<Id(Id)>& moved) &&;

  Program program;

 private:
  std::optional<Id> simplify(const Value& value);
  std::optional<Id> fold_whole(Op op, Id left, Id right);
  std::optional<Id> simplify_power(Id base, Id exponent);

  std::unordered_multimap<std::size_t, Id> by_hash_;
};

/// Adds the replacement for one value, and returns its id. The operands of `value` are already new
/// ids, and `old` is its id in the old program.
using Rewrite = std::function<Id(Builder& builder, Value value, Id old)>;

Program rewrite(const Program& program, const Rewrite& each);

}  // namespace kiln::detail::ir
