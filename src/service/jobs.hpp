#pragma once

#include "compile/task.hpp"
#include "kiln/compile_service.hpp"
#include "support/bytes.hpp"

// What the service does with a `Job`, be it a compile or a link.
namespace kiln::detail {

/// The same job with its target spelled out, as another thread or process may find another.
Job with_target(const Job& job);

/// Whether `job` needs the driver, which only the host has started.
bool needs_driver(const Job& job);
std::shared_ptr<Tiers> tiers_of(const Job& job);
DebugPaths keep_for_debuggers(const Job& job, Tiers& cache);
/// The task refers to `job`, which must outlive it.
std::shared_ptr<Task> make_task(const Job& job, const DebugPaths& debug_paths);
/// Makes the job's result from `code`. Throws if that is not what was asked for.
ObjectCode conclude(const Job& job, const Task& task, CodeData code, CacheOrigin origin);

/// Serialises all of a job but its cache.
void put_job(ByteWriter& writer, const Job& job);
Job get_job(ByteReader& reader);

}  // namespace kiln::detail
