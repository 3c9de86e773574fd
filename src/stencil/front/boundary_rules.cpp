#include "stencil/front/boundary_rules.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

ir::Rule rule_from(const std::vector<AxisBoundary>& axes, const ir::Program& program) {
  ir::Rule rule{};
  for (std::size_t axis = 0; axis < program.rank; ++axis) {
    rule[axis] = axes[axes.size() == 1 ? 0 : axis];
    if (std::max(rule[axis].low, rule[axis].high) > Boundary::odd) {
      fail("{}: axis {} is given a boundary rule that does not exist", program.file, axis);
    }
  }
  return rule;
}

bool can_have_rule(const std::string& name, const Names& names) {
  if (const auto found = names.globals.find(name); found != names.globals.end()) {
    return found->second.kind == NameKind::field || found->second.kind == NameKind::temporary;
  }
  return std::ranges::any_of(names.locals, [&](const auto& scope) {
    const std::string prefix = scope.first->name + ".";
    return scope.second.contains(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
  });
}

}  // namespace

BoundaryRules::BoundaryRules(const StencilOptions& options, const Names& names,
                             ir::Program& program)
    : file_{program.file}, names_{names} {
  if (!options.axes.empty() && options.axes.size() != program.rank) {
    fail("{}: the axes option has {} boundaries, but the stencil has {} axes", program.file,
         options.axes.size(), program.rank);
  }
  const AxisBoundary everywhere{.low = options.boundary, .low_value = options.boundary_value};
  program.rules = {
      rule_from(options.axes.empty() ? std::vector{everywhere} : options.axes, program)};
  for (const auto& [name, axes] : options.boundaries) {
    if (!can_have_rule(name, names)) {
      fail("{}: the boundaries option names {}, which is no field or temporary of the text",
           program.file, name);
    }
    if (axes.size() != 1 && axes.size() != program.rank) {
      fail(
          "{}: the boundaries option has {} rules for {}, but must have one, or one for each of "
          "the {} axes",
          program.file, axes.size(), name, program.rank);
    }
    by_name_.emplace(name, program.add_rule(rule_from(axes, program)));
  }
}

std::size_t BoundaryRules::of(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : 0;
}

// An unqualified name in the options means the global of that name, if there is one.
std::size_t BoundaryRules::of(const Function& function, const std::string& name) {
  const std::string qualified = function.name + "." + name;
  const std::string& key =
      by_name_.contains(qualified) || names_.globals.contains(name) ? qualified : name;
  used_.insert(key);
  return of(key);
}

void BoundaryRules::warn_of_unused(std::set<std::string>& warnings) const {
  for (const auto& [name, rule] : by_name_) {
    if (!names_.globals.contains(name) && !used_.contains(name)) {
      warnings.insert(fmt::format(
          "{}: the rule for {} applies to nothing; what is passed whole keeps its own rule", file_,
          name));
    }
  }
}

}  // namespace kiln::detail
