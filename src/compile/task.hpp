#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/tiers.hpp"
#include "code/code_data.hpp"
#include "kiln/linker.hpp"
#include "kiln/program.hpp"

namespace kiln::detail {

struct Product {
  CodeData code;
  std::optional<std::string> variant;  ///< For the cache. Nothing if it must not be kept.
};

/// A compile or link, apart from where it is looked up and in which process it is run.
class Task : public std::enable_shared_from_this<Task> {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual const std::string& name() const = 0;
  virtual Digest key() const = 0;
  /// Fills `code`, unless there is an objection. May throw `FormatError`.
  virtual Verdict examine(std::string_view variant, CodeData& code) const = 0;
  /// On the calling thread, whose stack must be large.
  virtual Product produce() const = 0;
  /// Adds what the cache leaves out.
  virtual void finish(CodeData& /*code*/) const {}

  /// As `produce`, on a thread of its own.
  Product run() const;
};

/// From the cache, or else from a run in this process. Nothing if a run here would be unsafe: after
/// a fork in the middle of one, or with so little address space that a compiler might crash.
std::optional<ObjectCode> obtain(const Task& task, Tiers& cache);

/// Where a debugger can find the text that is held in memory, by that text's name.
using DebugPaths = std::map<std::string, std::string>;

/// If the code is to have line information, keeps each text that is not on disk under its own name.
DebugPaths keep_for_debuggers(const Program& program, Tiers& cache);

std::shared_ptr<Task> make_task(const Program& program, CodeType type,
                                const std::vector<std::string>& name_expressions,
                                DebugPaths debug_paths);
/// The link that compiles a PTX program.
Linker linker_for_ptx(const Program& program);
/// `is_compile` makes its errors `CompileError`s, as it stands for a PTX program.
std::shared_ptr<Task> make_task(const Linker& linker, CodeType type, bool is_compile = false);

/// Throws if `code` is not what was asked for, though a cache may keep it.
void check_result(const Program& program, const std::vector<std::string>& name_expressions,
                  const ObjectCode& code);

/// For what `obtain` leaves. It is the service's business.
ObjectCode compile_in_worker(const Program& program, CodeType type,
                             const std::vector<std::string>& name_expressions);
ObjectCode link_in_worker(const Linker& linker, CodeType type);

}  // namespace kiln::detail
