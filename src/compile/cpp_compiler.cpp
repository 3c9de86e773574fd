#include "compile/cpp_compiler.hpp"

#include <algorithm>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/flags.hpp"
#include "compile/kernel_scan.hpp"
#include "compile/listing.hpp"
#include "compile/probes.hpp"
#include "support/file.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Declarations = std::vector<KernelDeclaration>;

/// One successful run of NVRTC.
struct Pass {
  CodeData code;
  std::string listing;
  std::vector<KernelInfo> answers;
};

Pass collect(const CompileRequest& request, const NvrtcProgram& program, const Probes& probes) {
  Pass pass;
  CodeData& code = pass.code;
  code = {request.type, request.name, program.code(request.type)};
  if (code.bytes.empty()) {
    fail("NVRTC made no {} of {}, which these flags rule out: {}", to_string(request.type),
         request.name, join(request.flags, " "));
  }
  code.contents = read_contents(code.type, code.bytes);
  code.contents.arch = replace_all(request.flags.front(), "compute_", "sm_").substr(6);
  for (const std::string& expression : request.name_expressions) {
    code.lowered_names.emplace(expression, program.lowered_name(expression));
  }
  code.log = without_probe_messages(program.log());
  code.diagnostics = parse_diagnostics(code.log);
  pass.answers = probes.answers(program);
  return pass;
}

/// Goes on without any probe that fails, so that an error is always the program's own.
Pass run(const CompileRequest& request, Probes& probes) {
  while (true) {
    NvrtcProgram program{request.source + probes.source(), request.name, request.headers};
    for (const auto& expressions : {request.name_expressions, probes.name_expressions()}) {
      for (const std::string& expression : expressions) {
        program.add_name_expression(expression);
      }
    }
    const MemoryFile listing;
    std::vector<std::string> flags = request.flags;
    if (!listing.path().empty()) {
      flags.push_back(std::string{listing_flag} + listing.path());
    }

    log(LogLevel::debug, "running NVRTC on {}", request.name);
    if (program.compile(flags)) {
      Pass pass = collect(request, program, probes);
      pass.listing = try_read_file(listing.path()).value_or("");
      return pass;
    }
    const std::string messages = program.log();
    if (!probes.drop_blamed(messages)) {
      const std::string readable = demangle_within(messages);
      throw CompileError{"cannot compile " + request.name, readable, request.flags,
                         parse_diagnostics(readable)};
    }
  }
}

/// Whether the symbol has told all that a probe would.
bool is_exact(const KernelInfo& kernel) {
  return std::ranges::all_of(kernel.signature.parameters, [](const Parameter& parameter) {
    const auto known = [](const Type& type) {
      return !type.name.empty() && type.kind != TypeKind::unknown &&
             type.kind != TypeKind::integer_or_pointer;
    };
    return known(parameter.type) &&
           (parameter.type.kind != TypeKind::pointer || known(parameter.pointee));
  });
}

const KernelInfo* find_answer(const Pass& pass, const KernelInfo& kernel) {
  const auto answer =
      std::ranges::find(pass.answers, kernel.lowered_name, &KernelInfo::lowered_name);
  return answer != pass.answers.end() ? &*answer : nullptr;
}

std::string_view without_arguments(std::string_view name) { return take_until(name, '<'); }

/// An `extern "C"` kernel's symbol does not show its namespace.
bool declares(const KernelDeclaration& declaration, const KernelInfo& kernel) {
  return declaration.name == kernel.lowered_name ||
         declaration.qualified_name() == without_arguments(kernel.name);
}

/// Adds probes for the kernels that macros hid. False if none needs one.
bool probe_hidden_kernels(const Pass& pass, const Declarations& declarations, Probes& probes) {
  const std::size_t before = probes.size();
  if (pass.code.type == CodeType::ltoir) {  // It shows nothing of its kernels.
    const auto defines_code = [](const KernelDeclaration& declaration) {
      return declaration.form != KernelDeclaration::Form::generic;
    };
    const auto is_unanswered = [&](const KernelDeclaration& declaration) {
      const auto same = [&](const KernelDeclaration& other) {
        return defines_code(other) && other.qualified_name() == declaration.qualified_name();
      };
      const auto answers = [&](const KernelInfo& kernel) { return declares(declaration, kernel); };
      return std::ranges::count_if(declarations, same) >
             std::ranges::count_if(pass.answers, answers);
    };
    if (std::ranges::any_of(declarations, is_unanswered)) {
      probes.add(declarations);
    }
    return probes.size() > before;
  }

  for (const KernelInfo& kernel : pass.code.contents.kernels) {
    if (is_exact(kernel) || find_answer(pass, kernel) != nullptr) {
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

void apply_answers(Pass& pass) {
  std::vector<KernelInfo>& kernels = pass.code.contents.kernels;
  if (pass.code.type == CodeType::ltoir) {
    kernels = pass.answers;
  }
  for (KernelInfo& kernel : kernels) {
    if (const KernelInfo* const answer = find_answer(pass, kernel)) {
      kernel.signature = answer->signature;
    }
  }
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

/// Whether the scan of the text as written has accounted for every kernel.
bool is_complete(const Pass& pass, const Declarations& declarations) {
  return pass.code.type != CodeType::ltoir &&
         std::ranges::none_of(declarations, &KernelDeclaration::conditional) &&
         std::ranges::all_of(pass.code.contents.kernels, [&](const KernelInfo& kernel) {
           const auto is_own = [&](const KernelDeclaration& each) {
             return declares(each, kernel);
           };
           return find_answer(pass, kernel) != nullptr && std::ranges::any_of(declarations, is_own);
         });
}

}  // namespace

CodeData compile_cpp(const CompileRequest& request) {
  Declarations declarations =
      scan_program(request.source, request.name, request.headers, include_paths_in(request.flags));
  Probes probes;
  probes.add(declarations);
  for (const std::string& expression : request.name_expressions) {
    probes.add(expression);
  }

  Pass pass = run(request, probes);
  if (!is_complete(pass, declarations)) {
    if (!pass.listing.empty()) {
      declarations = scan_preprocessed(preprocessed_text(pass.listing));
    }
    if (probe_hidden_kernels(pass, declarations, probes)) {
      log(LogLevel::info, "{} is compiled twice, as macros hide a kernel; name it to save that",
          request.name);
      pass = run(request, probes);
    }
  }
  apply_answers(pass);
  for (KernelInfo& kernel : pass.code.contents.kernels) {
    name_parameters(kernel, declarations);
  }
  return std::move(pass.code);
}

}  // namespace kiln::detail
