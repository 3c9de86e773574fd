#include "compile/precompiled/precompiled_header_store.hpp"

#include <algorithm>
#include <list>

#include "cache/disk_store.hpp"
#include "cache/memory_store.hpp"
#include "support/file_status.hpp"
#include "support/fork.hpp"
#include "support/scratch_folder.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_metadata_size = std::size_t{32} << 20;
/// Each private file takes one of the host program's descriptors.
constexpr std::size_t max_private_files = 16;

PrecompiledHeaderStore::File open_shared(const fs::path& path) {
  Descriptor file = open_to_read(path);
  return file ? std::make_shared<const Descriptor>(std::move(file)) : nullptr;
}

class PrivateHeaderStore final : public PrecompiledHeaderStore {
 public:
  CacheStore& metadata() override { return metadata_; }
  bool is_shared() const override { return false; }
  fs::path staging_folder() const override { return temporary_root(); }

  void put(const Digest& name, const fs::path& path, std::uint64_t max_size) override {
    const std::scoped_lock lock{mutex_};
    items_.push_front({name, open_shared(path), fs::file_size(path)});
    std::uint64_t size = 0;
    std::size_t count = 0;
    items_.remove_if([&](const Item& item) {
      size += item.size;
      return size > max_size || ++count > max_private_files;
    });
  }

  File open(const Digest& name) override {
    const std::scoped_lock lock{mutex_};
    const auto item = std::ranges::find(items_, name, &Item::name);
    if (item == items_.end()) {
      return nullptr;
    }
    items_.splice(items_.begin(), items_, item);
    return item->file;
  }

 private:
  struct Item {
    Digest name;
    File file;
    std::uint64_t size;
  };

  MemoryStore metadata_{max_metadata_size};
  Mutex mutex_;
  std::list<Item> items_;  ///< The one used last comes first.
};

class SharedHeaderStore final : public PrecompiledHeaderStore {
 public:
  explicit SharedHeaderStore(fs::path folder) : folder_{std::move(folder)} {}

  CacheStore& metadata() override { return metadata_; }
  bool is_shared() const override { return true; }
  fs::path staging_folder() const override { return folder_; }

  void put(const Digest& name, const fs::path& path, std::uint64_t max_size) override {
    touch(path);
    fs::rename(path, path_of(name));
    std::vector<std::pair<Stamp, fs::path>> files;
    for (const fs::path& file : list_folder(folder_, "header-")) {
      files.emplace_back(stamp_of(file).value_or(Stamp{}), file);
    }
    std::ranges::sort(files, std::greater{}, [](const auto& file) { return file.first.modified; });
    std::uint64_t size = 0;
    for (const auto& [stamp, file] : files) {
      size += stamp.size;
      if (std::error_code ignored; size > max_size) {
        fs::remove(file, ignored);
      }
    }
  }

  File open(const Digest& name) override {
    touch(path_of(name));
    return open_shared(path_of(name));
  }

 private:
  fs::path path_of(const Digest& name) const { return folder_ / ("header-" + name.hex() + ".pch"); }

  fs::path folder_;
  DiskStore metadata_{folder_ / "notes", max_metadata_size, false};
};

}  // namespace

std::unique_ptr<PrecompiledHeaderStore> make_private_header_store() {
  return std::make_unique<PrivateHeaderStore>();
}

std::unique_ptr<PrecompiledHeaderStore> make_shared_header_store(const fs::path& folder) {
  return std::make_unique<SharedHeaderStore>(folder);
}

}  // namespace kiln::detail
