#pragma once

#include "support/file.hpp"

namespace kiln::detail {

/// `TMPDIR`, or else /tmp.
fs::path temporary_root();
/// `temporary_root()`, or if that is nearly full another of the system's, with one warning.
fs::path roomy_temporary_root();
/// This user's folder for Kiln in `temporary_root()`. Anyone may have made it.
fs::path own_temporary_folder();

/// The folder that the XDG specification gives Kiln.
fs::path standard_cache_folder();
/// `KILN_CACHE_DIR`, or else `standard_cache_folder()`.
fs::path default_cache_folder();

}  // namespace kiln::detail
