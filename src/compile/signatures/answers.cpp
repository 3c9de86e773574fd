#include "compile/signatures/answers.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

const KernelInfo* find_answer(const Probed& probed, const KernelInfo& kernel) {
  const auto answer =
      std::ranges::find(probed.answers, kernel.lowered_name, &KernelInfo::lowered_name);
  return answer != probed.answers.end() ? &*answer : nullptr;
}

std::string_view without_arguments(std::string_view name) { return take_until(name, '<'); }

/// An `extern "C"` kernel's symbol does not show its namespace.
bool declares(const KernelDeclaration& declaration, const KernelInfo& kernel) {
  return declaration.name == kernel.lowered_name ||
         declaration.qualified_name() == without_arguments(kernel.name);
}

/// Names a kernel's parameters, if every declaration that may be its own agrees on them.
void name_parameters(KernelInfo& kernel, const Declarations& declarations) {
  std::vector<Parameter>& parameters = kernel.signature.parameters;
  const KernelDeclaration* found = nullptr;
  for (const KernelDeclaration& each : declarations) {
    const bool named = std::ranges::count(each.parameter_names, "") < std::ssize(parameters);
    if (named && declares(each, kernel) && each.parameter_names.size() == parameters.size()) {
      if (found != nullptr && found->parameter_names != each.parameter_names) {
        return;
      }
      found = &each;
    }
  }
  for (std::size_t index = 0; found != nullptr && index < parameters.size(); ++index) {
    parameters[index].name = found->parameter_names[index];
  }
}

}  // namespace

bool is_exact(const KernelInfo& kernel) {
  return std::ranges::all_of(kernel.signature.parameters, [](const Parameter& parameter) {
    const auto known = [](const Type& type) {
      return !type.name.empty() && type.kind != TypeKind::unknown &&
             type.kind != TypeKind::integer_or_pointer;
    };
    return known(parameter.type) &&
           ((parameter.type.kind != TypeKind::pointer && parameter.pointee.name.empty()) ||
            known(parameter.pointee));
  });
}

bool is_complete(const Probed& probed, const Declarations& declarations) {
  return probed.code.type != CodeType::ltoir &&
         std::ranges::none_of(declarations, &KernelDeclaration::conditional) &&
         std::ranges::all_of(probed.code.contents.kernels, [&](const KernelInfo& kernel) {
           const auto is_own = [&](const KernelDeclaration& each) {
             return declares(each, kernel);
           };
           return find_answer(probed, kernel) != nullptr &&
                  std::ranges::any_of(declarations, is_own);
         });
}

bool probe_hidden_kernels(const Probed& probed, const Declarations& declarations, Probes& probes) {
  const std::size_t before = probes.size();
  if (probed.code.type == CodeType::ltoir) {  // LTO-IR does not list its kernels.
    const auto defines_code = [](const KernelDeclaration& declaration) {
      return declaration.form != KernelDeclaration::Form::generic;
    };
    const auto is_unanswered = [&](const KernelDeclaration& declaration) {
      const auto same = [&](const KernelDeclaration& other) {
        return defines_code(other) && other.qualified_name() == declaration.qualified_name();
      };
      const auto answers = [&](const KernelInfo& kernel) { return declares(declaration, kernel); };
      return std::ranges::count_if(declarations, same) >
             std::ranges::count_if(probed.answers, answers);
    };
    if (std::ranges::any_of(declarations, is_unanswered)) {
      probes.add(declarations);
    }
    return probes.size() > before;
  }

  for (const KernelInfo& kernel : probed.code.contents.kernels) {
    if (is_exact(kernel) || find_answer(probed, kernel) != nullptr) {
      continue;
    }
    Declarations own;
    std::ranges::copy_if(declarations, std::back_inserter(own),
                         [&](const KernelDeclaration& each) { return declares(each, kernel); });
    probes.add(own);
    const bool covered = std::ranges::any_of(own, [](const KernelDeclaration& each) {
      return each.form != KernelDeclaration::Form::generic;
    });
    if (!covered) {
      probes.add(kernel.name);
    }
  }
  return probes.size() > before;
}

void apply_answers(Probed& probed, const Declarations& declarations) {
  std::vector<KernelInfo>& kernels = probed.code.contents.kernels;
  if (probed.code.type == CodeType::ltoir) {
    kernels = probed.answers;
  }
  for (KernelInfo& kernel : kernels) {
    if (const KernelInfo* const answer = find_answer(probed, kernel)) {
      kernel.signature = answer->signature;
    }
    name_parameters(kernel, declarations);
  }
}

}  // namespace kiln::detail
