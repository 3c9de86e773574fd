#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "kiln/linker.hpp"
#include "kiln/program.hpp"
#include "kiln/stencil.hpp"

// The subcommands of `kiln`. main.cpp parses the command line into one of these structs, and calls
// `run` on it.
namespace kiln::cli {

namespace fs = std::filesystem;

enum class Status : std::uint8_t { done = 0, bad_input = 1, wrong_use = 2 };

/// The command line is at fault, and not the files that it names.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CompileCommand {
  std::vector<fs::path> files;
  ProgramOptions options;
  CodeType type = CodeType::cubin;
  std::vector<std::string> kernels;
  fs::path output;
  std::optional<int> jobs;  ///< If set, the compile service does the work.
  std::optional<double> time_limit;
  bool json = false;
};

struct LinkCommand {
  std::vector<fs::path> files;
  LinkerOptions options;
  CodeType type = CodeType::cubin;
  fs::path output;
  bool json = false;
};

struct InspectCommand {
  std::vector<fs::path> files;
  bool json = false;
};

struct StencilCommand {
  fs::path file;
  std::string arch;
  Type element = type_of<float>();
  std::string emit = "cuda";
  StencilOptions options;
  fs::path output;
  bool json = false;
};

struct CacheCommand {
  std::string action;
  fs::path file;
  bool json = false;
};

struct InfoCommand {
  bool json = false;
  bool include_path = false;
};

Status run(const CompileCommand& command);
Status run(const LinkCommand& command);
Status run(const InspectCommand& command);
Status run(const StencilCommand& command);
Status run(const CacheCommand& command);
Status run(const InfoCommand& command);

}  // namespace kiln::cli
