#include "cli/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "kiln/error.hpp"

namespace kiln::cli {
namespace {

Json describe(const std::vector<Diagnostic>& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    list.push_back({{"file", diagnostic.file},
                    {"line", diagnostic.line},
                    {"severity", to_string(diagnostic.severity)},
                    {"message", diagnostic.message}});
  }
  return list;
}

Json describe(const KernelInfo& kernel) {
  Json object{{"name", kernel.name}, {"parameters", Json::array()}};
  for (const Parameter& parameter : kernel.signature.parameters) {
    object["parameters"].push_back(to_string(parameter.type));
  }
  object["lowered_name"] = kernel.lowered_name;
  if (kernel.resources) {
    object["registers"] = kernel.resources->registers;
    object["shared_memory"] = kernel.resources->shared_memory;
    object["local_memory"] = kernel.resources->local_memory;
  }
  return object;
}

Json describe(const fs::path& file, const ObjectCode& code) {
  Json kernels = Json::array();
  for (const KernelInfo& kernel : code.kernels()) {
    kernels.push_back(describe(kernel));
  }
  const std::optional<Backend> made_by = code.made_by();
  return {{"file", file.native()},
          {"ok", true},
          {"cache", to_string(code.origin())},
          {"backend", made_by ? Json(to_string(*made_by)) : Json{}},
          {"type", to_string(code.type())},
          {"arch", code.arch()},
          {"kernels", kernels},
          {"diagnostics", describe(code.diagnostics())}};
}

Json describe(const fs::path& file, const Error& error) {
  const auto* const build = dynamic_cast<const BuildError*>(&error);
  const bool parsed = build != nullptr && !build->diagnostics().empty();
  const auto* const placed = dynamic_cast<const StencilError*>(&error);
  const std::vector<Diagnostic> whole{{.file = file.native(),
                                       .line = placed != nullptr ? placed->line() : 0,
                                       .message = error.what()}};
  return {
      {"file", file.native()},    {"ok", false},
      {"cache", "miss"},          {"error", error.what()},
      {"kernels", Json::array()}, {"diagnostics", describe(parsed ? build->diagnostics() : whole)}};
}

void print_text(const fs::path& file, const ObjectCode& code) {
  if (!code.diagnostics().empty()) {
    fmt::print(stderr, "{}\n", code.log());
  }
  fmt::print("{}: {}{}{}, {} bytes\n", file.native(), to_string(code.type()),
             code.arch().empty() ? "" : " for ", code.arch(), code.bytes().size());
  for (const KernelInfo& kernel : code.kernels()) {
    fmt::print("  {}\n", to_string(kernel));
    if (const auto& used = kernel.resources) {
      fmt::print("    {} registers, {} bytes of shared memory, {} of local memory\n",
                 used->registers, used->shared_memory, used->local_memory);
    }
  }
  if (code.kernels().empty()) {
    fmt::print("  it shows no kernels\n");
  }
}

}  // namespace

void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Status report(const fs::path& file, bool json, const std::function<ObjectCode()>& produce) {
  try {
    const ObjectCode code = produce();
    if (json) {
      print_json(describe(file, code));
    } else {
      print_text(file, code);
    }
    return Status::done;
  } catch (const Error& error) {
    if (json) {
      print_json(describe(file, error));
    } else {
      fmt::print(stderr, "kiln: {}\n", error.what());
    }
    return Status::bad_input;
  }
}

}  // namespace kiln::cli
