#pragma once

// Releases that wait for one stream. `release_after` holds an owner until an event on that stream
// has completed.
namespace kiln::detail {

/// Drops the owners whose work has finished, without waiting. Returns whether any is left.
bool release_finished();

}  // namespace kiln::detail
