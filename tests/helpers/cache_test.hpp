#pragma once

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "helpers/testing.hpp"

namespace kiln::test {

/// A store of a user's own.
class MapStore : public CacheStore {
 public:
  std::optional<std::string> load(const std::string& key) override {
    const std::scoped_lock lock{mutex};
    const auto found = values.find(key);
    return found != values.end() ? std::optional{found->second} : std::nullopt;
  }

  void store(const std::string& key, std::string_view value) override {
    const std::scoped_lock lock{mutex};
    values[key] = value;
  }

  std::mutex mutex;
  std::map<std::string, std::string> values;
};

/// Has a folder of sources and a cache of its own.
class CacheTest : public ::testing::Test {
 protected:
  using enum CacheOrigin;

  /// As a new process would have it: the same disk, and nothing in memory.
  Cache reopened(CacheOptions settings = {}) const {
    settings.directory = store / "cache";
    return Cache{settings};
  }

  ObjectCode build(const std::string& source, CodeType type = CodeType::ptx) const {
    return compile(source, type, {}, options);
  }

  /// A source that differs for each number.
  static std::string numbered(int number) {
    return fmt::format("__device__ int x = {};", 1000 + number);
  }

  /// What `source` leaves in the macro VALUE, and where that came from.
  std::pair<int, CacheOrigin> value_of(const std::string& source) const {
    const ObjectCode code = build(source + "\n__device__ int value = 1000 + (VALUE);");
    return {std::stoi(std::string{code.text().substr(code.text().find("value = ") + 8)}) - 1000,
            code.origin()};
  }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator{store / "cache/entries"}) {
      if (entry.is_regular_file()) {
        paths.push_back(entry.path());
      }
    }
    return paths;
  }

  TemporaryFolder store;
  TemporaryFolder tree;
  Cache cache = reopened();
  ProgramOptions options{.name = tree / "src/k.cu",
                         .include_paths = {tree / "first", tree / "second"},
                         .cache = cache};
};

}  // namespace kiln::test
