#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "compile/request.hpp"
#include "support/process.hpp"
#include "support/scratch_folder.hpp"

namespace kiln::detail {

/// `flags` as nvcc spells them, to make `type`. Throws `ArgumentError` for one that it cannot take.
Flags nvcc_flags(const Flags& flags, CodeType type);

/// The time limit that `KILN_NVCC_TIME_LIMIT` sets. Throws `ArgumentError`.
std::chrono::milliseconds nvcc_time_limit();

/// Whether a flag concerns the preprocessor alone. It may hold any text, so nvcc never sees it.
bool is_for_preprocessor(const Flag& flag);

/// The programs that one compile by nvcc runs, with their private folder and their time limit.
///
/// nvcc gives its arguments to a shell, so it sees no name, path or macro of the user's: Kiln runs
/// the preprocessor itself, as nvcc would, and gives nvcc the result under a fixed name.
class NvccSession {
 public:
  explicit NvccSession(const CompileRequest& request);

  const fs::path& folder() const { return folder_.path(); }
  /// Writes a file in the private folder, and makes the folders on its path.
  void write(const fs::path& name, std::string_view text) const;

  /// Throws `TimeLimitError`.
  CommandResult run(Command command) const;
  /// The host compiler and its arguments, without an input. Throws `CompileError` if nvcc refuses
  /// the flags.
  std::vector<std::string> preprocessor_command() const;

  struct Output {
    std::optional<std::string> code;
    std::string log;
  };
  Output compile(std::string_view preprocessed, const Flags& flags, CodeType type) const;

 private:
  CommandResult run_nvcc(const Flags& flags, CodeType type, std::vector<std::string> rest) const;

  const CompileRequest& request_;
  ScratchFolder folder_;
  std::chrono::milliseconds time_limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace kiln::detail
