#include "compile/signatures/probes.hpp"

#include <algorithm>

#include "code/demangle.hpp"
#include "code/spelling.hpp"
#include "embedded_kernels.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Form = KernelDeclaration::Form;

std::string question(std::string_view address, std::string_view member) {
  return fmt::format("&__kiln_probe<decltype(__kiln_describe({}, 0))::__kiln_{}>", address, member);
}

/// The numbers in "..__kiln_codesIJLm264ELm133EE..". The demangler refuses long names.
std::vector<std::size_t> read_codes(std::string_view lowered) {
  std::vector<std::size_t> codes;
  take_until(lowered, 'J');
  while (consume(lowered, "Lm")) {
    codes.push_back(parse_integer<std::size_t>(take_until(lowered, 'E')).value_or(0));
  }
  return codes;
}

/// The parameters in "void __kiln_probe<void (float*, int)>()".
std::vector<std::string> read_spellings(std::string_view lowered) {
  const std::string text = demangle(lowered).value_or("");
  std::string_view inner = text;
  take_until(inner, '<');
  const auto function = split_function(trim(inner.substr(0, inner.rfind('>'))));
  return function ? function->parameters : std::vector<std::string>{};
}

constexpr std::size_t alignment_unit = std::size_t{1} << 48;

Type decode(std::size_t code, std::string name) {
  return with_library_kind(
      {static_cast<TypeKind>(code % 16), code % alignment_unit / 32, std::move(name)});
}

}  // namespace

Signature read_signature(std::string_view types, std::string_view layout) {
  const std::vector<std::size_t> codes = read_codes(layout);
  const std::size_t count = codes.size() / 2;
  std::vector<std::string> spellings = read_spellings(types);
  spellings.resize(count);

  Signature signature;
  for (std::size_t index = 0; index < count; ++index) {
    const Parameter spelled = parameter_from_spelling(spellings[index]);
    const std::size_t target = codes[count + index];
    signature.parameters.push_back({.type = decode(codes[index], spelled.type.name),
                                    .pointee = decode(target, spelled.pointee.name),
                                    .read_only = (target & 16) != 0,
                                    .pointee_alignment = target / alignment_unit});
  }
  return signature;
}

bool Probes::is_new(const std::string& key) {
  const bool fresh = std::ranges::find(asked_, key) == asked_.end();
  if (fresh) {
    asked_.push_back(key);
  }
  return fresh;
}

void Probes::add(std::span<const KernelDeclaration> kernels) {
  for (const KernelDeclaration& kernel : kernels) {
    const auto shares_name = [&](const KernelDeclaration& other) {
      return &other != &kernel && other.name == kernel.name &&
             other.namespaces == kernel.namespaces;
    };
    const bool needs_cast =
        kernel.form == Form::instance || std::ranges::any_of(kernels, shares_name);
    // A cast under an #if could instantiate what the program did not, or name an unknown type.
    if (needs_cast && !kernel.conditional && kernel.form != Form::generic) {
      add_enclosed(kernel,
                   fmt::format("static_cast<void (*)({})>({}{})", kernel.parameters, kernel.name,
                               kernel.template_arguments),
                   false);
    } else if (kernel.form == Form::function) {
      add_enclosed(kernel, kernel.name, true);
    }
  }
}

void Probes::add(const std::string& expression) {
  if (is_new(expression)) {
    const std::string key = fmt::format("__kiln_{}_", asked_.size());
    probes_.push_back({key,
                       fmt::format("#line 1 \"{0}\"\n__KILN_CHECK({0}, {1})\n", key, expression),
                       expression});
  }
}

// The probe reopens the kernel's namespace, where its name and its parameters' types are in scope.
void Probes::add_enclosed(const KernelDeclaration& kernel, const std::string& address,
                          bool guarded) {
  if (!is_new(kernel.qualified_name() + " " + address)) {
    return;
  }
  const std::string key = fmt::format("__kiln_{}_", asked_.size());
  std::string source = fmt::format("#line 1 \"{0}\"\n__KILN_FALLBACK({0}, {1}) ", key,
                                   guarded ? kernel.name : "__kiln_unused");
  std::string scope;
  for (const std::string& space : kernel.namespaces) {
    source += fmt::format("namespace {} {{ ", space);
    scope += space.empty() ? "" : space + "::";
  }
  source += fmt::format("__KILN_ADDRESS({}, {}) {}\n", key, address,
                        std::string(kernel.namespaces.size(), '}'));
  probes_.push_back({key, source, scope + key + "::__kiln_address()"});
}

bool Probes::drop_blamed(std::string_view log) {
  if (probes_.empty() || !contains(log, "__kiln_")) {
    return false;
  }
  if (std::erase_if(probes_, [&](const Probe& probe) { return contains(log, probe.key); }) == 0) {
    probes_.clear();
  }
  return true;
}

std::string Probes::source() const {
  if (probes_.empty()) {
    return {};
  }
  // Two line ends, in case the program's last line ends in a backslash.
  std::string text = "\n\n#line 1 \"__kiln_probe.cuh\"\n" + embedded_kernels().at("probe.cuh");
  for (const Probe& probe : probes_) {
    text += probe.source;
  }
  return text;
}

std::vector<std::string> Probes::name_expressions() const {
  std::vector<std::string> expressions;
  for (const Probe& probe : probes_) {
    expressions.insert(expressions.end(), {probe.address, question(probe.address, "types"),
                                           question(probe.address, "layout")});
  }
  return expressions;
}

std::vector<KernelInfo> Probes::answers(const NvrtcProgram& compiled) const {
  std::vector<KernelInfo> kernels;
  for (const Probe& probe : probes_) {
    std::string symbol = compiled.lowered_name(probe.address);
    const std::string types = compiled.lowered_name(question(probe.address, "types"));
    if (contains(symbol, "__kiln_probe") || contains(types, "__kiln_absent") ||
        std::ranges::count(kernels, symbol, &KernelInfo::lowered_name) > 0) {
      continue;
    }
    KernelInfo kernel = describe_kernel(std::move(symbol), {});
    kernel.signature =
        read_signature(types, compiled.lowered_name(question(probe.address, "layout")));
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace kiln::detail
