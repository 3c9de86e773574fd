#include "cache/archive.hpp"

#include <algorithm>

#include "cache/entry.hpp"
#include "support/bytes.hpp"
#include "support/envelope.hpp"

namespace kiln::detail {
namespace {

constexpr Format archive_format{"KILNPACK", 1};

struct Item {
  Digest key;
  Variants variants;
  std::size_t size = 0;
};

Item get_item(ByteReader& reader) {
  const std::size_t before = reader.remaining();
  Item item{reader.get<Digest>(),
            get_list(reader, [](ByteReader& from) { return from.get_string(); })};
  item.size = before - reader.remaining() + entry_overhead;
  return item;
}

std::vector<Item> read_items(std::string_view bytes, const fs::path& path) {
  if (!bytes.starts_with(archive_format.magic)) {
    fail<FormatError>("cannot import {}: it is not from `kiln cache export`", path.native());
  }
  try {
    ByteReader reader{unseal(archive_format, bytes)};
    std::vector<Item> items;
    while (!reader.done()) {
      items.push_back(get_item(reader));
    }
    return items;
  } catch (const FormatError& error) {
    fail<FormatError>("cannot import {}: {}", path.native(), error.what());
  }
}

/// The variants in `entry`, or none if it is damaged.
Variants variants_of(const Digest& key, std::string_view entry) {
  try {
    return decode_entry(key, entry);
  } catch (const FormatError&) {
    return {};
  }
}

}  // namespace

std::uint64_t export_entries(DiskStore& disk, const fs::path& path) {
  ByteWriter writer;
  std::uint64_t count = 0;
  disk.for_each_entry([&](const Digest& key, std::string_view entry) {
    if (const Variants variants = variants_of(key, entry); !variants.empty()) {
      put_list(writer.put(key), variants, put_text);
      ++count;
    }
  });
  replace_file(path, seal(archive_format, writer.bytes()));
  return count;
}

// A key is a number, so no file can name a path.
std::uint64_t import_entries(DiskStore& disk, const fs::path& path) {
  const std::string bytes = read_file(path, std::size_t{64} << 30);
  std::vector<Item> items = read_items(bytes, path);
  std::uint64_t size = 0;
  for (const Item& item : items) {
    size += item.size;
  }
  if (size > disk.capacity()) {
    fail("{} holds {} bytes, but the cache takes only {}; raise KILN_CACHE_MAX_SIZE", path.native(),
         size, disk.capacity());
  }
  for (Item& item : items) {
    const std::string before = disk.load(item.key.hex()).value_or("");
    for (const std::string_view variant : variants_of(item.key, before)) {
      if (std::ranges::count(item.variants, variant) == 0) {
        item.variants.push_back(variant);
      }
    }
    disk.store(item.key.hex(), encode_entry(item.key, item.variants));
  }
  return items.size();
}

}  // namespace kiln::detail
