#pragma once

#include "stencil/adjoint/adjoint.hpp"

namespace kiln::detail {

/// Collects the statements of an adjoint's text, and its arguments. It spells the step's own values
/// only when they are asked for, so an adjoint reads no more of the step's arguments than it needs.
class TextWriter {
 public:
  using Role = AdjointArgument::Role;

  /// `rule` is the default boundary rule of the text that is written.
  TextWriter(const StepFunction& step, const ir::Rule& rule);

  /// Declares an argument, and returns its name, `kind_name`. `kind` has no underscore, so no two
  /// names collide.
  std::string argument(std::string_view kind, std::string_view name,
                       const AdjointArgument& meaning);
  std::string points(std::size_t slot);
  /// An expression for whether a point takes part in a scatter.
  std::string takes_part(const ir::Value& scatter);

  void add(const std::string& statement) { text_ += statement + "\n"; }
  /// Assigns `expression` to a new temporary, and returns its name.
  std::string add_temporary(const std::string& expression,
                            const std::optional<ir::Rule>& rule = {});
  /// As `add_temporary`, but reuses an earlier temporary with the same expression and rule. So it
  /// is not for an expression that reads a field which the text writes.
  std::string share(const std::string& expression, const std::optional<ir::Rule>& rule = {});

  /// An expression for one of the step's values, which needs no parentheses as an operand.
  std::string spell(ir::Id id);
  /// Fills a format of `Operation::derivatives`.
  std::string spell(std::string_view format, ir::Id id);
  /// An expression for whether a cell is in the box.
  std::string inside();

  std::string offsets(const ir::Offset& offset = {}) const;
  /// As in `(2)`, or nothing for a field without components.
  std::string component(std::size_t field, int number) const;

  AdjointText finish() &&;

 private:
  std::string spell_anew(ir::Id id);
  std::string spell_operation(const ir::Value& value) const;
  std::string spell_version(ir::Id id);
  std::string read(ir::Id array, const std::string& subscript) const;
  void give_rule(const std::string& name, const ir::Rule& rule);
  bool is_in_field(ir::Id version) const;

  const StepFunction& step_;
  const ir::Program& program_ = step_.program;
  ir::Rule rule_;
  std::vector<bool> is_shifted_ = program_.read_at_offsets();
  std::set<ir::Id> gathered_;
  std::string text_;
  AdjointText result_;
  std::map<ir::Id, std::string> spellings_;
  std::map<ir::Id, std::string> arrays_;
  std::multimap<std::string, std::pair<ir::Rule, std::string>> shared_;
  int temporaries_ = 0;
};

}  // namespace kiln::detail
