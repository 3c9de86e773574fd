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

struct TaskResult {
  CodeData code;
  std::optional<std::string> variant;  ///< The bytes to cache. Nothing if it is uncacheable.
};

/// A compile or link: its cache key, how to check a cached variant, and how to make the code. The
/// caller chooses the cache, and the process that it runs in.
class Task : public std::enable_shared_from_this<Task> {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual const std::string& name() const = 0;
  virtual Digest key() const = 0;
  /// Checks a cached variant, and decodes it into `code` if it is valid. May throw `FormatError`.
  virtual VariantCheck examine(std::string_view variant, CodeData& code) const = 0;
  /// Compiles or links on the calling thread, whose stack must be large.
  virtual TaskResult produce() const = 0;
  /// Adds what the cache leaves out.
  virtual void finish(CodeData& /*code*/) const {}

  /// Runs `produce` on a new thread with a large stack.
  TaskResult run() const;
};

/// Returns the code from the cache, or else from a run in this process. Nothing if a run here would
/// be unsafe: after a fork in the middle of one, or with so little address space that a compiler
/// might crash.
std::optional<ObjectCode> obtain(const Task& task, Tiers& cache);

/// Maps the name of each text in memory to a file where a debugger can find it.
using DebugPaths = std::map<std::string, std::string>;

/// If the code is to have line information, writes each source text to a file in the cache, unless
/// a file of its own name already holds it.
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

/// Run a job in a worker process, where `obtain` finds this one unsafe. service/ defines them.
ObjectCode compile_in_worker(const Program& program, CodeType type,
                             const std::vector<std::string>& name_expressions);
ObjectCode link_in_worker(const Linker& linker, CodeType type);

}  // namespace kiln::detail
