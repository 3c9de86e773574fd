#include "code/lookup.hpp"

#include <algorithm>
#include <tuple>

#include "code/demangle.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// A name without its spaces, or a leading `&` or `::`.
std::string normalized(std::string_view name) {
  name = trim(name);
  consume(name, "&");
  consume(name, "::");
  std::string result{name};
  std::erase_if(result, is_space);
  return result;
}

const std::string* find_name_expression(const CodeData& code, std::string_view name) {
  if (const auto exact = code.lowered_names.find(name); exact != code.lowered_names.end()) {
    return &exact->second;
  }
  const std::string wanted = normalized(name);
  for (const auto& [expression, lowered] : code.lowered_names) {
    if (normalized(expression) == wanted) {
      return &lowered;
    }
  }
  return nullptr;
}

std::string variable_name(const std::string& lowered) {
  return demangle(lowered).value_or(lowered);
}

}  // namespace

void sort_by_name(std::vector<KernelInfo>& kernels) {
  std::ranges::sort(kernels, {}, [](const KernelInfo& kernel) {
    return std::tie(kernel.name, kernel.lowered_name);
  });
}

const KernelInfo* find_kernel(const CodeData& code, std::span<const KernelInfo> kernels,
                              std::string_view name) {
  const std::string* const named = find_name_expression(code, name);
  const auto by_symbol = std::ranges::find(
      kernels, named != nullptr ? std::string_view{*named} : name, &KernelInfo::lowered_name);
  if (by_symbol != kernels.end()) {
    return &*by_symbol;
  }

  const std::string wanted = normalized(name);
  const KernelInfo* found = nullptr;
  std::vector<std::string> matches;
  for (const KernelInfo& kernel : kernels) {
    if (normalized(wanted.ends_with(')') ? to_string(kernel) : kernel.name) == wanted) {
      found = &kernel;
      matches.push_back(to_string(kernel));
    }
  }
  if (matches.size() > 1) {
    fail("{} has {} kernels named {}; ask for one of:\n  {}", code.name, matches.size(), name,
         join(matches, "\n  "));
  }
  return found;
}

const KernelInfo& get_kernel(const CodeData& code, std::span<const KernelInfo> kernels,
                             std::string_view name) {
  if (const KernelInfo* const kernel = find_kernel(code, kernels, name)) {
    return *kernel;
  }
  std::string listing = kernels.empty() ? "it shows no kernels" : "its kernels are:";
  for (const KernelInfo& kernel : kernels) {
    listing += "\n  " + to_string(kernel);
  }
  const bool hint = kernels.empty() || contains(name, "<");
  fail("{} has no kernel named {}; {}{}", code.name, name, listing,
       hint ? "\nA template is compiled only for the name expressions given to compile()." : "");
}

const std::string* find_variable(const CodeData& code, std::string_view name) {
  if (const std::string* const named = find_name_expression(code, name)) {
    return named;
  }
  const std::string wanted = normalized(name);
  for (const std::string& lowered : code.contents.variables) {
    if (lowered == name || normalized(variable_name(lowered)) == wanted) {
      return &lowered;
    }
  }
  return nullptr;
}

std::string list_variables(const CodeData& code) {
  std::vector<std::string> names;
  std::ranges::transform(code.contents.variables, std::back_inserter(names), variable_name);
  std::ranges::sort(names);
  return names.empty() ? "it shows no variables" : "its variables are " + join(names, ", ");
}

}  // namespace kiln::detail
