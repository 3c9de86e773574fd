#include "compile/nvcc/nvcc_probes.hpp"

#include <algorithm>
#include <set>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/signatures/answers.hpp"
#include "compile/source/outline.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

struct KernelDefinition {
  KernelDeclaration declaration;
  Declarator declarator;
  bool is_probed = true;
};

std::vector<KernelDefinition> kernels_in(const ExpandedText& text) {
  std::vector<KernelDefinition> kernels;
  for (const Declaration& each : read_outline(text)) {
    if (!each.is_kernel || !each.has_body(text)) {
      continue;
    }
    std::vector<std::string_view> head;
    for (std::size_t at = each.begin; at < each.declarators.front().initializer; ++at) {
      head.push_back(text[at]);
    }
    if (auto kernel = parse_kernel(head, true)) {
      kernel->name = kernel->qualified_name();
      kernel->namespaces.clear();
      for (std::string_view scope = each.scope; !scope.empty(); consume(scope, ":")) {
        kernel->namespaces.emplace_back(take_until(scope, ':'));
      }
      kernels.push_back({std::move(*kernel), each.declarators.front()});
    }
  }
  return kernels;
}

std::string key_for(std::size_t index) { return fmt::format("__kiln_{}_", index); }

std::string name_kernel(std::size_t index) { return fmt::format("__kiln_name_{}", index); }

std::string probe_text(const Preprocessed& program, const ExpandedText& text,
                       const std::vector<KernelDefinition>& kernels) {
  Edits edits{text};
  for (std::size_t index = 0; index < kernels.size(); ++index) {
    const KernelDefinition& kernel = kernels[index];
    edits.replace(kernel.declarator.initializer, kernel.declarator.end,
                  kernel.is_probed
                      ? fmt::format("\n# 1 \"{}\"\n{{ ::__kiln_report_kernel(static_cast<void "
                                    "(*)({})>(nullptr)); }}\n# 1 \"program\"\n",
                                    key_for(index), kernel.declaration.parameters)
                      : "{}");
  }
  std::string result = program.probe + edits.apply() + program.instances();
  for (std::size_t index = 0; index < program.name_expressions.size(); ++index) {
    result += fmt::format(
        "extern \"C\" __attribute__((global)) void {}(unsigned long* __kiln_address) {{ "
        "*__kiln_address = reinterpret_cast<unsigned long>({}); }}\n",
        name_kernel(index), program.name_expressions[index]);
  }
  return result;
}

/// Goes on without the probes that fail, as one does whose parameter hides the name of a type.
NvccSession::Output run_probes(const NvccSession& session, Flags flags, const Preprocessed& program,
                               const ExpandedText& text, std::vector<KernelDefinition>& kernels) {
  std::erase_if(flags, [](const Flag& flag) {
    return flag.kind == Flag::Kind::lto || flag.kind == Flag::Kind::line_info;
  });
  flags.push_back(Flag::parse("-w"));
  while (true) {
    auto output = session.compile(probe_text(program, text, kernels), flags, CodeType::ptx);
    bool has_dropped = false;
    for (std::size_t index = 0; index < kernels.size() && !output.code; ++index) {
      if (kernels[index].is_probed && contains(output.log, key_for(index))) {
        kernels[index].is_probed = false;
        has_dropped = true;
      }
    }
    if (!has_dropped) {
      return output;
    }
  }
}

/// The symbols that each kernel takes the address of or calls, which stand between a blank and `;`
/// or `,`.
std::map<std::string, std::vector<std::string>> symbols_by_kernel(std::string_view ptx) {
  std::map<std::string, std::vector<std::string>> kernels;
  for (std::size_t at = ptx.find(".entry "); at != std::string_view::npos;
       at = ptx.find(".entry ", at + 1)) {
    std::string_view body = ptx.substr(at, ptx.find("\n}", at) - at);
    take_until(body, ' ');
    std::vector<std::string>& symbols = kernels[std::string{take_word(body)}];
    while (!body.empty()) {
      const bool follows_blank = is_space(body.front());
      body.remove_prefix(1);
      if (const std::string_view word = take_word(body);
          follows_blank && !word.empty() && (body.starts_with(';') || body.starts_with(','))) {
        symbols.emplace_back(word);
      }
    }
  }
  return kernels;
}

std::vector<KernelInfo> read_answers(const std::string& ptx, const CompileRequest& request,
                                     LoweredNames& lowered_names) {
  const Contents contents = read_ptx(ptx);
  const auto symbols = symbols_by_kernel(ptx);
  std::vector<KernelInfo> answers;
  for (KernelInfo kernel : contents.kernels) {
    std::vector<std::string> reports;
    std::ranges::copy_if(
        symbols.at(kernel.lowered_name), std::back_inserter(reports),
        [](const std::string& symbol) { return contains(symbol, "__kiln_reportI"); });
    if (reports.size() == 2) {
      kernel.signature = read_signature(reports[0], reports[1]);
    }
    if (!kernel.lowered_name.starts_with("__kiln_") &&
        (reports.size() == 2 || request.type == CodeType::ltoir)) {
      answers.push_back(std::move(kernel));
    }
  }
  for (std::size_t index = 0; index < request.name_expressions.size(); ++index) {
    const std::vector<std::string>& words = symbols.at(name_kernel(index));
    const auto symbol = std::ranges::find_if(words, [&](const std::string& word) {
      return symbols.contains(word) || std::ranges::count(contents.variables, word) > 0;
    });
    if (symbol == words.end()) {
      fail("the name expression \"{}\" names no kernel or device variable",
           request.name_expressions[index]);
    }
    lowered_names.emplace(request.name_expressions[index], *symbol);
  }
  return answers;
}

}  // namespace

std::string Preprocessed::instances() const {
  std::string lines = "\n";
  for (std::size_t index = 0; index < name_expressions.size(); ++index) {
    lines += fmt::format("auto* __kiln_instance_{} =\n# {} \"name expressions\"\n{};\n", index,
                         index + 1, name_expressions[index]);
  }
  return lines;
}

void probe_with_nvcc(const NvccSession& session, const CompileRequest& request, const Flags& flags,
                     const Preprocessed& program, CodeData& code) {
  const ExpandedText text{program.text};
  std::vector<KernelDefinition> kernels = kernels_in(text);
  Probed probed{std::move(code), {}};
  if (request.type == CodeType::ltoir || !request.name_expressions.empty() ||
      !std::ranges::all_of(probed.code.contents.kernels, is_exact)) {
    log(LogLevel::debug, "nvcc reads the declarations of {} again, for their types", request.name);
    const auto output = run_probes(session, flags, program, text, kernels);
    if (!output.code) {
      throw CompileError{"cannot learn the signatures of " + request.name, output.log, spell(flags),
                         parse_diagnostics(output.log)};
    }
    probed.answers = read_answers(*output.code, request, probed.code.lowered_names);
  }
  Declarations declarations;
  std::ranges::transform(kernels, std::back_inserter(declarations), &KernelDefinition::declaration);
  apply_answers(probed, declarations);
  code = std::move(probed.code);
}

}  // namespace kiln::detail
