#pragma once

#include "stencil/codegen/source_writer.hpp"
#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {

/// Writes what a marching sweep does with its rings, which are named `ring0` and so on.
class RingWriter {
 public:
  RingWriter(const Group& group, SourceWriter& out) : group_{group}, out_{out} {}

  /// `rule_of` gives the rule by which a field's value is read.
  void declare_types(const std::function<std::size_t(const ir::Value&)>& rule_of) const;
  /// Fills the rings, and opens the loop whose body is to update one plane.
  void open_march() const;

 private:
  void fetch(std::string_view indent) const;

  const Group& group_;
  const Rings& rings_ = group_.rings;
  SourceWriter& out_;
};

}  // namespace kiln::detail
