#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

// Where CUDA's libraries and headers may be installed: toolkits, conda environments and pip's
// wheels.
namespace kiln::detail {

/// The CUDA major versions that Kiln works with, the preferred one first.
inline constexpr int cuda_majors[] = {13, 12};

/// Files that may be the library `stem`, such as "libnvrtc", best first. Those in `first_folders`
/// lead. A bare file name stands for the dynamic loader's own search.
std::vector<std::filesystem::path> library_candidates(
    std::string_view stem, const std::vector<std::filesystem::path>& first_folders = {});

/// Every folder that may hold a CUDA library, best first.
const std::vector<std::filesystem::path>& library_folders();

/// Whether the user has named `folder`, as by `CUDA_HOME`.
bool is_named_folder(const std::filesystem::path& folder);

/// Has a process search where another did, with the first folder as a named one. Call it before
/// anything is loaded.
void set_library_folders(std::vector<std::filesystem::path> folders);

/// Folders that may hold the package `wheel`'s `part` ("lib" or "include"), in the same
/// installation as the libraries in `library_folder`.
std::vector<std::filesystem::path> sibling_folders(const std::filesystem::path& library_folder,
                                                   std::string_view wheel, std::string_view part);

}  // namespace kiln::detail
