#include "compile/source/host_uses.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compile/source/stand_ins.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Whether a name expression spells the very instance that starts at `at`.
bool is_asked_for(const HostCode& code, std::size_t at) {
  return std::ranges::any_of(code.name_expressions(), [&](const std::string& expression) {
    const ExpandedText wanted{expression};
    std::size_t name = 0;
    while (name < wanted.size() && !wanted.is(name + 1, "<")) {
      ++name;
    }
    for (std::size_t index = name; index < wanted.size(); ++index) {
      if (wanted[index] != code.program().text[at + index - name]) {
        return false;
      }
    }
    return name < wanted.size();
  });
}

/// The library of kernels that a name belongs to, if any.
std::string_view library_at(const ExpandedText& text, std::size_t at, bool has_thrust,
                            bool has_cub) {
  std::string_view name = text[at];
  if (has_cub && consume(name, "Device") && !name.empty() && name[0] >= 'A' && name[0] <= 'Z' &&
      (text[at + 1] == "::" || text.is(at + 1, "<"))) {
    return "CUB";
  }
  return has_thrust && is_among(text[at], "thrust device_vector device_ptr") ? "Thrust" : "";
}

}  // namespace

HostUses find_host_uses(const HostCode& code, const Vocabulary& vocabulary,
                        const std::optional<Diagnostic>& hidden_launch) {
  const ClassifiedProgram& program = code.program();
  const ExpandedText& text = program.text;
  std::set<std::string_view> templates;
  for (const Declaration& declaration : program.outline) {
    if (declaration.is_template && !declaration.parent &&
        (declaration.is_kernel ||
         (declaration.is_device && declaration.kind == Declaration::Kind::variable &&
          program.origin_of(declaration) == Origin::program))) {
      templates.insert(program.name_of(declaration));
    }
  }
  const auto includes = [&](auto is_wanted) {
    return std::ranges::any_of(vocabulary.includes(), is_wanted);
  };
  const bool has_thrust = includes(is_thrust_algorithm_header);
  const bool has_cub = includes([](std::string_view name) { return name.starts_with("cub/"); });

  HostUses uses;
  std::set<std::string_view> libraries;
  const auto warning_at = [&](std::size_t at, std::string message) {
    return Diagnostic{text.file_of(at), text.line_of(at), Severity::warning, std::move(message)};
  };
  const std::vector<std::size_t> tokens = reach_from_host(program, code.reach());
  for (const std::size_t at : tokens) {
    if (templates.contains(text[at]) && !is_asked_for(code, at)) {
      templates.erase(text[at]);
      uses.instances.push_back(warning_at(
          at, fmt::format("host code uses the template {}, and only nvcc makes those instances "
                          "unless it spells their arguments, and name expressions ask for the same",
                          text[at])));
    } else if (const std::string_view library = library_at(text, at, has_thrust, has_cub);
               !library.empty() && libraries.insert(library).second) {
      uses.instances.push_back(
          warning_at(at, fmt::format("host code uses {}, whose kernels only nvcc makes", library)));
    } else if (text[at] == "static_assert" && text.origin_of(at) == Origin::program) {
      uses.assertion = uses.assertion.value_or(
          warning_at(at, "host code leads to this assertion, which only nvcc can check"));
      for (std::size_t name = at; name < text.after(at + 1); ++name) {
        uses.asserted_names.push_back(name);
      }
    }
  }
  if (hidden_launch && !tokens.empty() && !templates.empty()) {
    const std::vector<std::string> names{templates.begin(), templates.end()};
    uses.instances.push_back(*hidden_launch);
    uses.instances.back().message = fmt::format(
        "only nvcc sees this launch, which may make instances of {}", join(names, ", "));
  }
  return uses;
}

}  // namespace kiln::detail
