#include "compile/source/reach.hpp"

#include <algorithm>
#include <unordered_map>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool is_member_access(const ExpandedText& text, std::size_t at) {
  return text.is(at - 1, ".") || (text.is(at - 1, ">") && text.is(at - 2, "-"));
}

class DeviceReach {
 public:
  explicit DeviceReach(const Survey& survey)
      : survey_{survey},
        text_{survey.text},
        is_wanted_(survey.outline.size()),
        reach_{std::vector<bool>(survey.outline.size()), {}} {
    for (std::size_t index = 0; index < survey.outline.size(); ++index) {
      enter(index);
    }
  }

  Reach follow(const std::vector<std::string>& extra_names) && {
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
  /// The declarations of a name that nothing has asked for yet.
  struct Waiting {
    std::size_t first_token = 0;
    bool is_type = false;
    std::vector<std::size_t> declarations{};
  };

  void enter(std::size_t index) {
    const Declaration& declaration = survey_.outline[index];
    if (survey_.roles[index] == Role::host_definition) {
      return;
    }
    const bool asserts =
        text_[declaration.specifiers] == "static_assert" && !declaration.is_template;
    if (survey_.roles[index] == Role::device || asserts) {
      for (std::optional each = index; each; each = survey_.outline[*each].parent) {
        want(*each);
      }
      return;
    }
    const std::vector<std::string_view> names = names_that_reach(index);
    if (names.empty()) {
      want(index);
    }
    for (const std::string_view name : names) {
      Waiting& waiting = waiting_.try_emplace(name, Waiting{declaration.begin}).first->second;
      waiting.is_type = waiting.is_type || (!declaration.parent &&
                                            std::ranges::count(declaration.type_names, name) > 0);
      waiting.declarations.push_back(index);
    }
  }

  bool is_own_type(std::string_view name) const {
    const auto waiting = waiting_.find(name);
    return waiting != waiting_.end() && waiting->second.is_type;
  }

  /// None if it must stay for as long as its class, if any, does.
  std::vector<std::string_view> names_that_reach(std::size_t index) const {
    const Declaration& declaration = survey_.outline[index];
    const bool is_neutral = survey_.roles[index] == Role::neutral;
    if (declaration.parent) {
      return is_neutral || survey_.is_used_unnamed(declaration) ? std::vector<std::string_view>{}
                                                                : survey_.names_of(declaration);
    }
    if (declaration.is_instantiation ||
        (is_neutral && survey_.origin_of(declaration) == Origin::device_library)) {
      return {};
    }
    if (const std::string_view owner = survey_.owner_of(declaration); is_own_type(owner)) {
      return {owner};
    }
    std::vector<std::string_view> names = survey_.names_of(declaration);
    if (survey_.name_of(declaration) == "operator") {
      return survey_.roles[index] == Role::host_function ? own_types_in(declaration)
                                                         : std::vector<std::string_view>{};
    }
    // A library may use the specialisation of its template where the program does not name that.
    if (declaration.is_specialization && !names.empty() && !waiting_.contains(names.front())) {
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
    if (const auto parent = survey_.outline[index].parent;
        reach_.is_reached[index] || (parent && !reach_.is_reached[*parent])) {
      return;
    }
    reach_.is_reached[index] = true;
    to_read_.push_back(index);
    survey_.for_each_member(index, [&](std::size_t member) {
      if (is_wanted_[member]) {
        want(member);
      }
    });
  }

  void read(std::size_t index) {
    const Declaration& declaration = survey_.outline[index];
    const bool is_own = survey_.origin_of(declaration) != Origin::device_library;
    const std::size_t end = survey_.roles[index] == Role::host_function
                                ? declaration.declarators.front().initializer
                                : declaration.end;
    const auto is_dropped_initializer = [&](std::size_t at) {
      return survey_.roles[index] == Role::host_variable &&
             !needs_initializer(survey_, declaration) &&
             std::ranges::any_of(declaration.declarators, [&](const Declarator& name) {
               return name.initializer <= at && at < name.end;
             });
    };
    survey_.for_each_own_token(index, [&](std::size_t at) {
      if (at < end && text_.is_name(at) && !is_dropped_initializer(at)) {
        mention(text_[at], at);
        if (is_own) {
          reach_.mentions.push_back(at);
        }
      }
    });
  }

  void mention(std::string_view name, std::size_t at) {
    const auto waiting = waiting_.find(name);
    if (waiting == waiting_.end()) {
      return;
    }
    // `struct Later*` declares the class that it names.
    const bool is_early =
        at < waiting->second.first_token && !is_among(text_[at - 1], "struct class union");
    std::erase_if(waiting->second.declarations, [&](std::size_t index) {
      const Declaration& declaration = survey_.outline[index];
      // A template can use a member, or call a function, that is declared after it.
      const bool is_call =
          declaration.kind == Declaration::Kind::function && text_.is(at + 1, "(<");
      const bool is_reached =
          declaration.parent ||
          ((!is_early || is_call) &&
           (waiting->second.is_type || at == text_.size() || !is_member_access(text_, at)));
      if (is_reached) {
        want(index);
      }
      return is_reached;
    });
  }

  const Survey& survey_;
  const ExpandedText& text_;
  std::unordered_map<std::string_view, Waiting> waiting_;
  std::vector<bool> is_wanted_;
  std::vector<std::size_t> to_read_;
  Reach reach_;
};

/// Whether nvcc would compile it, and NVRTC is not given all of it.
bool is_lost_host_code(const Survey& survey, const Reach& device, std::size_t index) {
  const Declaration& declaration = survey.outline[index];
  const Role role = survey.roles[index];
  if (declaration.is_template || survey.origin_of(declaration) != Origin::program) {
    return false;
  }
  if (declaration.kind == Declaration::Kind::type && declaration.class_body == 0) {
    return declaration.is_instantiation;
  }
  return !device.is_reached[index] || role == Role::host_function || role == Role::host_variable;
}

}  // namespace

bool needs_initializer(const Survey& survey, const Declaration& variable) {
  return variable.has_specifier(survey.text, "auto") ||
         std::ranges::any_of(variable.declarators, [&](const Declarator& name) {
           return survey.text.is(name.name + 1, "[") && survey.text.is(name.name + 2, "]") &&
                  name.initializer < name.end;
         });
}

Reach reach_from_device(const Survey& survey, const std::vector<std::string>& extra_names) {
  return DeviceReach{survey}.follow(extra_names);
}

std::vector<std::size_t> reach_from_host(const Survey& survey, const Reach& device) {
  std::unordered_map<std::string_view, std::vector<std::size_t>> waiting;
  std::unordered_map<std::string_view, std::vector<std::size_t>> members;  // By their classes.
  std::vector<bool> is_reached(survey.outline.size());
  std::vector<std::size_t> to_read;
  const auto reach = [&](std::size_t index) {
    const Declaration& declaration = survey.outline[index];
    const bool is_compiled = !declaration.is_template && device.is_reached[index] &&
                             survey.roles[index] != Role::host_function &&
                             (declaration.kind == Declaration::Kind::function ||
                              survey.text[declaration.specifiers] == "static_assert");
    if (!is_reached[index] && !is_compiled &&
        (!declaration.is_device || !declaration.host_attributes.empty())) {
      is_reached[index] = true;
      to_read.push_back(index);
    }
  };
  for (std::size_t index = 0; index < survey.outline.size(); ++index) {
    const Declaration& declaration = survey.outline[index];
    if (is_lost_host_code(survey, device, index)) {
      reach(index);
    } else if (survey.origin_of(declaration) != Origin::device_library) {
      const std::string_view name = survey.name_of(declaration);
      members[survey.owner_of(declaration)].push_back(index);
      for (const std::string_view each : name == "operator" && !survey.owner_of(declaration).empty()
                                             ? std::vector{survey.owner_of(declaration)}
                                             : survey.names_of(declaration)) {
        waiting[each].push_back(index);
      }
    }
  }
  // Any host code may use an operator that is no member.
  if (!to_read.empty()) {
    std::ranges::for_each(waiting["operator"], reach);
  }

  std::vector<std::size_t> tokens;
  while (!to_read.empty()) {
    const std::size_t index = to_read.back();
    to_read.pop_back();
    survey.for_each_member(index, [&](std::size_t member) {
      if (survey.roles[member] == Role::neutral || survey.is_used_unnamed(survey.outline[member])) {
        reach(member);
      }
    });
    if (const Declaration& each = survey.outline[index];
        each.is_instantiation && !each.type_names.empty()) {
      std::ranges::for_each(members[each.type_names.front()], reach);
    }
    survey.for_each_own_token(index, [&](std::size_t at) {
      tokens.push_back(at);
      if (const auto named = waiting.extract(survey.text[at])) {
        std::ranges::for_each(named.mapped(), reach);
      }
    });
  }
  std::ranges::sort(tokens);
  return tokens;
}

}  // namespace kiln::detail
