#pragma once

#include <filesystem>
#include <random>
#include <string>

namespace kiln::bench {

/// A new folder that is removed with all that it holds.
struct Scratch {
  Scratch() { std::filesystem::create_directory(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path = std::filesystem::temp_directory_path() /
                               ("kiln-benchmark-" + std::to_string(std::random_device{}()));
};

}  // namespace kiln::bench
