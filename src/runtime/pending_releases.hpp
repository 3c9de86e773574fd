#pragma once

// What `release_after` holds until its work is done.
namespace kiln::detail {

/// Drops all whose work has finished, without waiting. Returns whether any is left.
bool release_finished();

}  // namespace kiln::detail
