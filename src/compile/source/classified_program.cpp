#include "compile/source/classified_program.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace kiln::detail {
namespace {

std::string_view class_name(const ClassifiedProgram& program, const Declaration& member) {
  const auto& names = program.outline[member.parent.value_or(0)].type_names;
  return member.parent && !names.empty() ? names.front() : "";
}

bool deduces_its_type(const ExpandedText& text, const Declaration& function) {
  const Declarator& name = function.declarators.front();
  for (std::size_t at = name.name; at < name.initializer; at = text.after(at)) {
    if (text.is(at, "-") && text.is(at + 1, ">") && at != name.name + 1) {
      return text.has(at, name.initializer, "auto");
    }
  }
  return text.has(function.specifiers, name.name, "auto") ||
         (text[name.name] == "operator" && text[name.name + 1] == "auto");
}

/// Gives each declaration its role, in order.
class RoleFinder {
 public:
  explicit RoleFinder(const ClassifiedProgram& program) : program_{program}, text_{program.text} {
    for (const Declaration& declaration : program.outline) {
      if (declaration.kind == Declaration::Kind::function && declaration.is_template) {
        has_device_template_[scoped_name(declaration)] |= declaration.is_device;
      }
      if (declaration.kind == Declaration::Kind::function && declaration.is_device &&
          !declaration.is_instantiation) {
        device_functions_.insert(program.name_of(declaration));
        if (!declaration.has_body(text_)) {
          ++undefined_[key_of(declaration)];
        } else if (const auto known = undefined_.find(key_of(declaration));
                   known != undefined_.end() && !declaration.parent) {
          --known->second;
        }
      } else if (declaration.kind == Declaration::Kind::variable && has_initializer(declaration)) {
        initialized_.insert(scoped_name(declaration));
      }
    }
  }

  Role role_of(const Declaration& declaration) const {
    if (declaration.is_device) {
      return Role::device;
    }
    if (declaration.kind == Declaration::Kind::function) {
      return role_of_function(declaration);
    }
    return declaration.kind == Declaration::Kind::variable ? role_of_variable(declaration)
                                                           : Role::neutral;
  }

 private:
  std::string key_of(const Declaration& function) const {
    return std::string{function.has_specifier(text_, "friend") ? "" : program_.owner_of(function)}
        .append(" ")
        .append(program_.name_of(function));
  }

  std::string scoped_name(const Declaration& declaration) const {
    return declaration.scope + std::string{program_.name_of(declaration)};
  }

  static bool has_initializer(const Declaration& variable) {
    return variable.declarators.front().initializer < variable.declarators.front().end;
  }

  Role role_of_function(const Declaration& function) const {
    const Declarator& name = function.declarators.front();
    if (function.is_instantiation) {
      const auto beside = has_device_template_.find(scoped_name(function));
      const bool is_device = beside != has_device_template_.end() && !name.is_qualified()
                                 ? beside->second
                                 : device_functions_.contains(text_[name.name]);
      return is_device ? Role::device : Role::host_definition;
    }
    if (text_.is(name.initializer, "=") && text_[name.initializer + 1] != "0") {
      return name.is_qualified() ? Role::constant_function : Role::neutral;
    }
    // A definition takes `__device__` from its declaration.
    if (const auto declared = undefined_.find(key_of(function));
        function.has_body(text_) && !function.parent && function.host_attributes.empty() &&
        declared != undefined_.end() && declared->second > 0) {
      return Role::device;
    }
    if (function.has_specifier(text_, "constexpr") || function.has_specifier(text_, "consteval")) {
      return Role::constant_function;
    }
    if (deduces_its_type(text_, function)) {
      return Role::deducing_function;
    }
    return name.is_qualified() && !function.parent && !function.is_specialization
               ? Role::host_definition
               : Role::host_function;
  }

  Role role_of_variable(const Declaration& variable) const {
    // An `extern` template only serves to compute a type, as `declval` does in libcu++.
    if (variable.is_instantiation ||
        (variable.is_template && variable.has_specifier(text_, "extern")) ||
        (variable.parent && !variable.has_specifier(text_, "static"))) {
      return Role::neutral;
    }
    if (program_.is_const(variable)) {
      const bool is_defined_elsewhere =
          variable.has_specifier(text_, "extern") && !initialized_.contains(scoped_name(variable));
      return is_defined_elsewhere ? Role::host_variable : Role::neutral;
    }
    return variable.declarators.front().is_qualified() ? Role::host_definition
                                                       : Role::host_variable;
  }

  const ClassifiedProgram& program_;
  const ExpandedText& text_;
  std::unordered_set<std::string_view> device_functions_;
  std::unordered_map<std::string, bool> has_device_template_;  ///< For each template's full name.
  /// How many more device functions of a class and name are declared than defined.
  std::unordered_map<std::string, int> undefined_;
  std::unordered_set<std::string> initialized_;
};

}  // namespace

ClassifiedProgram::ClassifiedProgram(std::string_view expanded, bool defaults_to_device)
    : text{expanded}, outline{read_outline(text)} {
  const RoleFinder finder{*this};
  for (const Declaration& declaration : outline) {
    roles.push_back(finder.role_of(declaration));
    if (defaults_to_device && roles.back() != Role::device && roles.back() != Role::neutral &&
        declaration.host_attributes.empty()) {
      roles.back() =
          declaration.kind == Declaration::Kind::function ? Role::constant_function : Role::neutral;
    }
    if (declaration.is_kernel) {
      kernel_names.insert(name_of(declaration));
    }
  }
}

std::string_view ClassifiedProgram::name_of(const Declaration& declaration) const {
  return declaration.declarators.empty() ? "" : text[declaration.declarators.front().name];
}

std::vector<std::string_view> ClassifiedProgram::names_of(const Declaration& declaration) const {
  std::vector<std::string_view> names = declaration.type_names;
  for (const Declarator& declarator : declaration.declarators) {
    names.push_back(text[declarator.name]);
  }
  return names;
}

std::string_view ClassifiedProgram::owner_of(const Declaration& declaration) const {
  const Declarator name =
      declaration.declarators.empty() ? Declarator{} : declaration.declarators[0];
  std::string_view owner = class_name(*this, declaration);
  int depth = 0;
  for (std::size_t at = name.qualified; at < name.name; at = text.after(at)) {
    depth += static_cast<int>(text.is(at, "<")) - static_cast<int>(text.is(at, ">"));
    owner = depth == 0 && text.is_name(at) ? text[at] : owner;
  }
  return owner;
}

bool ClassifiedProgram::is_const(const Declaration& declaration) const {
  const auto is_const_one = [&](const Declarator& name) {
    std::size_t at = name.qualified;
    while (text[at - 1] == "__restrict__" || text[at - 1] == "volatile") {
      --at;
    }
    return !text.is(at - 1, "*") &&
           (text[at - 1] == "const" || declaration.has_specifier(text, "const"));
  };
  return declaration.has_specifier(text, "constexpr") ||
         std::ranges::all_of(declaration.declarators, is_const_one);
}

bool ClassifiedProgram::is_used_unnamed(const Declaration& declaration) const {
  const std::string_view name = name_of(declaration);
  return declaration.kind == Declaration::Kind::function &&
         (name == "operator" || name == class_name(*this, declaration) ||
          declaration.has_specifier(text, "virtual") ||
          text.has(declaration.declarators.front().name,
                   declaration.declarators.front().initializer, "override"));
}

}  // namespace kiln::detail
