#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/report.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "kiln/toolkit.hpp"
#include "kiln/version.hpp"

namespace kiln::cli {
namespace {

Json describe(const ToolkitComponent& part) {
  Json object{{"found", part.found}};
  if (part.found) {
    object["version"] = fmt::format("{}.{}", part.version_major, part.version_minor);
    object["path"] = part.path.native();
  }
  if (!part.problem.empty()) {
    object["problem"] = part.problem;
  }
  return object;
}

Json collect_info() {
  ToolkitInfo toolkit = toolkit_info();
  Json devices = Json::array();
  try {
    for (int id = 0; toolkit.driver.found && (id == 0 || id < Device::count()); ++id) {
      const Device device{id};
      devices.push_back({{"id", id}, {"name", device.name()}, {"arch", device.arch()}});
    }
  } catch (const Error& error) {
    toolkit.driver.problem = error.what();
  }
  return {{"version", version()},
          {"nvrtc", describe(toolkit.nvrtc)},
          {"nvjitlink", describe(toolkit.nvjitlink)},
          {"headers", describe(toolkit.headers)},
          {"driver", describe(toolkit.driver)},
          {"nvcc", describe(toolkit.nvcc)},
          {"host_compiler", describe(toolkit.host_compiler)},
          {"nvfatbin", describe(toolkit.nvfatbin)},
          {"include_paths", toolkit.include_paths},
          {"devices", devices}};
}

void print_text(const Json& info) {
  const auto text = [](const Json& object, const char* key) { return object.value(key, ""); };
  fmt::print("{:<10} {}\n", "kiln", version());
  for (const char* name :
       {"nvrtc", "nvjitlink", "headers", "driver", "nvcc", "host_compiler", "nvfatbin"}) {
    const Json& part = info.at(name);
    fmt::print("{:<10} {}\n", std::string_view{name} == "host_compiler" ? "host c++" : name,
               part.at("found") ? text(part, "version") + " at " + text(part, "path") : "missing");
    if (part.contains("problem")) {
      fmt::print("{:<10} {}\n", "", text(part, "problem"));
    }
  }
  for (const Json& device : info.at("devices")) {
    fmt::print("device {:<3} {} ({})\n", device.value("id", 0), text(device, "name"),
               text(device, "arch"));
  }
}

}  // namespace

Status run(const InfoCommand& command) {
  if (command.include_path && command.json) {
    print_json({{"include_path", include_path().native()}});
  } else if (command.include_path) {
    fmt::print("{}\n", include_path().native());
  } else if (command.json) {
    print_json(collect_info());
  } else {
    print_text(collect_info());
  }
  return Status::done;
}

}  // namespace kiln::cli
