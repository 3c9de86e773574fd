#include "cache/disk_store.hpp"

#include <algorithm>
#include <thread>

#include "support/fail.hpp"
#include "support/file_lock.hpp"
#include "support/file_status.hpp"
#include "support/hash.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t size_lock = 0;

bool is_hex(const fs::path& path, std::size_t digits) {
  const std::string name = path.filename();
  return name.size() == digits && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_source(const fs::path& path) { return is_hex(path.parent_path(), 32); }

void remove_item(const fs::path& path, std::error_code& error) {
  if (fs::remove(path, error) && is_source(path)) {
    std::error_code not_empty;
    fs::remove(path.parent_path(), not_empty);
  }
}

/// Locks the running total of the folder's size. Nothing if the holder seems to be stuck.
std::optional<FileLock> lock_size(const fs::path& file) {
  for (auto pause = 100us; pause < 1s; pause += pause / 4) {
    if (auto lock = FileLock::try_lock(file, size_lock)) {
      return lock;
    }
    std::this_thread::sleep_for(pause);
  }
  return std::nullopt;
}

}  // namespace

DiskStore::DiskStore(const fs::path& folder, std::uint64_t capacity, bool must_be_private)
    : folder_{fs::absolute(folder)}, capacity_{capacity}, trusted_{!must_be_private} {}

fs::path DiskStore::path_of(const std::string& key) const {
  return fmt::format("{}/entries/{}/{}", folder_.native(), key.substr(0, 2), key);
}

void DiskStore::check_folder(bool create) {
  if (create && !is_folder(folder_)) {
    make_private_folder(folder_);
  }
  if (!trusted_ && is_folder(folder_)) {
    if (!is_private(folder_)) {
      fail<FileError>("others can write to {}; make it private, or name it in KILN_CACHE_DIR",
                      folder_.native());
    }
    trusted_ = true;
  }
}

std::optional<std::string> DiskStore::load(const std::string& key) {
  check_folder(false);
  const fs::path path = path_of(key);
  auto value = trusted_ ? try_read_file(path, capacity_) : std::nullopt;
  if (value) {
    touch(path);
  }
  return value;
}

void DiskStore::store(const std::string& key, std::string_view value) {
  if (value.size() <= capacity_) {
    write(path_of(key), value);
  }
}

fs::path DiskStore::store_source(const fs::path& name, std::string_view text) {
  check_folder(true);
  fs::path path = folder_ / "sources" / hash(text).hex() / name;
  if (try_read_file(path) == text) {
    touch(path);
  } else {
    write(path, text);
  }
  return path;
}

void DiskStore::write(const fs::path& path, std::string_view bytes) {
  check_folder(true);
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  publish_file(path, bytes);
  touch(path);

  // A running total spares each write from listing the folder.
  if (const auto lock = lock_size(folder_ / "lock")) {
    const auto before = lock->read_number();
    const bool fits = before && *before + bytes.size() <= capacity_;
    lock->write_number(fits ? *before + bytes.size() : evict());
  }
}

std::optional<CacheStore::Lease> DiskStore::try_lease(const std::string& key) {
  check_folder(true);
  // Some network file systems have only 31 bits of offset. Keys that collide merely take turns.
  const auto offset = static_cast<std::int64_t>(4096 + (hash(key).low >> 34));
  auto lock = FileLock::try_lock(folder_ / "lock", offset);
  return lock ? std::optional<Lease>{std::make_shared<FileLock>(std::move(*lock))} : std::nullopt;
}

std::vector<DiskStore::Item> DiskStore::list() const {
  std::vector<Item> items;
  for (const auto& [part, digits] : {std::pair{"entries", 2UL}, {"sources", 32UL}}) {
    for (const fs::path& group : list_folder(folder_ / part)) {
      if (!is_hex(group, digits)) {
        continue;
      }
      for (fs::path& path : list_folder(group)) {
        const bool ours = is_source(path) || is_hex(path, 32) || is_temporary_file(path);
        if (const auto stamp = ours ? stamp_of(path) : std::nullopt) {
          items.push_back({std::move(path), stamp->size, stamp->modified});
        }
      }
    }
  }
  return items;
}

std::uint64_t DiskStore::evict() const {
  std::vector<Item> items = list();
  std::ranges::sort(items, {}, &Item::last_use);
  std::uint64_t size = 0;
  for (const Item& item : items) {
    size += item.size;
  }
  // Making room for a tenth at once keeps the listing rare.
  for (const Item& item : items) {
    const std::uint64_t goal = &item == &items.back() ? capacity_ : capacity_ - (capacity_ / 10);
    const auto age = std::chrono::nanoseconds{time_now() - item.last_use};
    if (std::error_code error; is_temporary_file(item.path) ? age > 10min : size > goal) {
      remove_item(item.path, error);
      size -= error ? 0 : item.size;
    }
  }
  return size;
}

void DiskStore::for_each_entry(const std::function<void(const Digest&, std::string_view)>& visit) {
  check_folder(false);
  std::vector<Item> items = list();
  std::ranges::sort(items, {}, &Item::last_use);
  for (const Item& item : items) {
    const bool is_entry = !is_source(item.path) && is_hex(item.path, 32);
    if (const auto entry = is_entry ? try_read_file(item.path) : std::nullopt) {
      const std::string name = item.path.filename();
      visit(
          {std::stoull(name.substr(0, 16), nullptr, 16), std::stoull(name.substr(16), nullptr, 16)},
          *entry);
    }
  }
}

CacheUsage DiskStore::usage() const {
  CacheUsage usage{.directory = folder_, .max_size = capacity_};
  for (const Item& item : list()) {
    usage.entries += is_source(item.path) || is_temporary_file(item.path) ? 0U : 1U;
    usage.size += item.size;
  }
  return usage;
}

// The running total stays too high, which the next eviction mends.
void DiskStore::clear() {
  for (const Item& item : list()) {
    std::error_code error;
    remove_item(item.path, error);
    if (error) {
      fail<FileError>("cannot remove {}: {}", item.path.native(), error.message());
    }
  }
}

}  // namespace kiln::detail
