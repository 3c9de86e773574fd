#include "compile/source/reachability.hpp"

#include <algorithm>
#include <unordered_map>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

class DeviceReach {
 public:
  explicit DeviceReach(const ClassifiedProgram& program)
      : program_{program},
        text_{program.text},
        is_wanted_(program.outline.size()),
        reach_{std::vector<bool>(program.outline.size()), {}} {
    for (std::size_t index = 0; index < program.outline.size(); ++index) {
      enter(index);
    }
  }

  Reachability follow(const std::vector<std::string>& extra_names) && {
    // Loops over ranges and structured bindings call these.
    for (const std::string_view name : {"begin", "end", "get"}) {
      mention(name, text_.size());
    }
    for (const std::string& names : extra_names) {
      for_each_token(names, [&](std::string_view name) { mention(name, text_.size()); });
    }
    while (!to_read_.empty()) {
      const std::size_t index = to_read_.back();
      to_read_.pop_back();
      read(index);
    }
    return std::move(reach_);
  }

 private:
  /// The declarations of one name that have not been reached yet.
  struct PendingName {
    std::size_t first_token = 0;
    bool is_type = false;
    std::vector<std::size_t> declarations{};
  };

  void enter(std::size_t index) {
    const Declaration& declaration = program_.outline[index];
    if (program_.roles[index] == Role::host_definition) {
      return;
    }
    const bool asserts =
        text_[declaration.specifiers] == "static_assert" && !declaration.is_template;
    if (program_.roles[index] == Role::device || asserts) {
      for (std::optional each = index; each; each = program_.outline[*each].parent) {
        want(*each);
      }
      return;
    }
    const std::vector<std::string_view> names = names_that_reach(index);
    if (names.empty()) {
      want(index);
    }
    for (const std::string_view name : names) {
      PendingName& pending =
          pending_.try_emplace(name, PendingName{declaration.begin}).first->second;
      pending.is_type = pending.is_type || (!declaration.parent &&
                                            std::ranges::count(declaration.type_names, name) > 0);
      pending.declarations.push_back(index);
    }
  }

  bool is_own_type(std::string_view name) const {
    const auto pending = pending_.find(name);
    return pending != pending_.end() && pending->second.is_type;
  }

  /// The names whose mention reaches a declaration. None if it is always reached, or whenever its
  /// class is.
  std::vector<std::string_view> names_that_reach(std::size_t index) const {
    const Declaration& declaration = program_.outline[index];
    const bool is_neutral = program_.roles[index] == Role::neutral;
    if (declaration.parent) {
      return is_neutral || program_.is_used_unnamed(declaration) ? std::vector<std::string_view>{}
                                                                 : program_.names_of(declaration);
    }
    if (declaration.is_instantiation ||
        (is_neutral && program_.origin_of(declaration) == Origin::device_library)) {
      return {};
    }
    if (const std::string_view owner = program_.owner_of(declaration); is_own_type(owner)) {
      return {owner};
    }
    std::vector<std::string_view> names = program_.names_of(declaration);
    if (program_.name_of(declaration) == "operator") {
      return program_.roles[index] == Role::host_function ? own_types_in(declaration)
                                                          : std::vector<std::string_view>{};
    }
    // A library may use the specialisation of its template where the program does not name that.
    if (declaration.is_specialization && !names.empty() && !pending_.contains(names.front())) {
      names.clear();
    }
    return names;
  }

  /// An operator can only be picked by code that has one of its operands' types.
  std::vector<std::string_view> own_types_in(const Declaration& function) const {
    std::vector<std::string_view> names;
    const Declarator& name = function.declarators.front();
    for (std::size_t at = name.name; at < name.initializer && !function.is_template; ++at) {
      if (is_own_type(text_[at])) {
        names.push_back(text_[at]);
      }
    }
    return names;
  }

  void want(std::size_t index) {
    is_wanted_[index] = true;
    if (const auto parent = program_.outline[index].parent;
        reach_.is_reached[index] || (parent && !reach_.is_reached[*parent])) {
      return;
    }
    reach_.is_reached[index] = true;
    to_read_.push_back(index);
    program_.for_each_member(index, [&](std::size_t member) {
      if (is_wanted_[member]) {
        want(member);
      }
    });
  }

  void read(std::size_t index) {
    const Declaration& declaration = program_.outline[index];
    const bool is_own = program_.origin_of(declaration) != Origin::device_library;
    const std::size_t end = program_.roles[index] == Role::host_function
                                ? declaration.declarators.front().initializer
                                : declaration.end;
    const auto is_dropped_initializer = [&](std::size_t at) {
      return program_.roles[index] == Role::host_variable &&
             !needs_initializer(program_, declaration) &&
             std::ranges::any_of(declaration.declarators, [&](const Declarator& name) {
               return name.initializer <= at && at < name.end;
             });
    };
    program_.for_each_own_token(index, [&](std::size_t at) {
      if (at < end && text_.is_name(at) && !is_dropped_initializer(at)) {
        mention(text_[at], at);
        if (is_own) {
          reach_.mentions.push_back(at);
        }
      }
    });
  }

  void mention(std::string_view name, std::size_t at) {
    const auto pending = pending_.find(name);
    if (pending == pending_.end()) {
      return;
    }
    // `struct Later*` declares the class that it names.
    const bool is_early =
        at < pending->second.first_token && !is_among(text_[at - 1], "struct class union");
    std::erase_if(pending->second.declarations, [&](std::size_t index) {
      const Declaration& declaration = program_.outline[index];
      // A template can use a member, or call a function, that is declared after it.
      const bool is_call =
          declaration.kind == Declaration::Kind::function && text_.is(at + 1, "(<");
      const bool is_reached =
          declaration.parent ||
          ((!is_early || is_call) &&
           (pending->second.is_type || at == text_.size() || !text_.is_member_access(at)));
      if (is_reached) {
        want(index);
      }
      return is_reached;
    });
  }

  const ClassifiedProgram& program_;
  const ExpandedText& text_;
  std::unordered_map<std::string_view, PendingName> pending_;
  std::vector<bool> is_wanted_;
  std::vector<std::size_t> to_read_;
  Reachability reach_;
};

/// Whether nvcc would compile a declaration that NVRTC is given only in part, or not at all.
bool is_lost_host_code(const ClassifiedProgram& program, const Reachability& device,
                       std::size_t index) {
  const Declaration& declaration = program.outline[index];
  const Role role = program.roles[index];
  if (declaration.is_template || program.origin_of(declaration) != Origin::program) {
    return false;
  }
  if (declaration.kind == Declaration::Kind::type && declaration.class_body == 0) {
    return declaration.is_instantiation;
  }
  return !device.is_reached[index] || role == Role::host_function || role == Role::host_variable;
}

}  // namespace

bool needs_initializer(const ClassifiedProgram& program, const Declaration& variable) {
  return variable.has_specifier(program.text, "auto") ||
         std::ranges::any_of(variable.declarators, [&](const Declarator& name) {
           return program.text.is(name.name + 1, "[") && program.text.is(name.name + 2, "]") &&
                  name.initializer < name.end;
         });
}

Reachability reach_from_device(const ClassifiedProgram& program,
                               const std::vector<std::string>& extra_names) {
  return DeviceReach{program}.follow(extra_names);
}

std::vector<std::size_t> reach_from_host(const ClassifiedProgram& program,
                                         const Reachability& device) {
  std::unordered_map<std::string_view, std::vector<std::size_t>> pending;
  std::unordered_map<std::string_view, std::vector<std::size_t>> members;  // By their classes.
  std::vector<bool> is_reached(program.outline.size());
  std::vector<std::size_t> to_read;
  const auto reach = [&](std::size_t index) {
    const Declaration& declaration = program.outline[index];
    const bool is_compiled = !declaration.is_template && device.is_reached[index] &&
                             program.roles[index] != Role::host_function &&
                             (declaration.kind == Declaration::Kind::function ||
                              program.text[declaration.specifiers] == "static_assert");
    if (!is_reached[index] && !is_compiled &&
        (!declaration.is_device || !declaration.host_attributes.empty())) {
      is_reached[index] = true;
      to_read.push_back(index);
    }
  };
  for (std::size_t index = 0; index < program.outline.size(); ++index) {
    const Declaration& declaration = program.outline[index];
    if (is_lost_host_code(program, device, index)) {
      reach(index);
    } else if (program.origin_of(declaration) != Origin::device_library) {
      const std::string_view name = program.name_of(declaration);
      members[program.owner_of(declaration)].push_back(index);
      for (const std::string_view each :
           name == "operator" && !program.owner_of(declaration).empty()
               ? std::vector{program.owner_of(declaration)}
               : program.names_of(declaration)) {
        pending[each].push_back(index);
      }
    }
  }
  // Any host code may use an operator that is no member.
  if (!to_read.empty()) {
    std::ranges::for_each(pending["operator"], reach);
  }

  std::vector<std::size_t> tokens;
  while (!to_read.empty()) {
    const std::size_t index = to_read.back();
    to_read.pop_back();
    program.for_each_member(index, [&](std::size_t member) {
      if (program.roles[member] == Role::neutral ||
          program.is_used_unnamed(program.outline[member])) {
        reach(member);
      }
    });
    if (const Declaration& each = program.outline[index];
        each.is_instantiation && !each.type_names.empty()) {
      std::ranges::for_each(members[each.type_names.front()], reach);
    }
    program.for_each_own_token(index, [&](std::size_t at) {
      tokens.push_back(at);
      if (const auto named = pending.extract(program.text[at])) {
        std::ranges::for_each(named.mapped(), reach);
      }
    });
  }
  std::ranges::sort(tokens);
  return tokens;
}

}  // namespace kiln::detail
