// A fatbin is a header and a run of entries, one for each target. The layout is undocumented.

#include <algorithm>
#include <set>
#include <tuple>

#include "code/readers.hpp"
#include "support/bytes.hpp"

namespace kiln::detail {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_size;
  std::uint64_t size;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_size;
  std::uint64_t size;
  std::uint32_t compressed_size;  // 0 unless it is compressed.
  std::uint32_t reserved[2];
  std::uint32_t architecture;
  std::uint32_t name_place[2];
  std::uint64_t flags;
};

constexpr std::uint16_t ptx_entry = 1;
constexpr std::uint16_t cubin_entry = 2;
constexpr std::uint64_t specific_flag = 0x100000;  // As for sm_90a.
constexpr std::uint64_t family_flag = 0x200000;    // As for sm_100f.

struct Entry {
  EntryHeader header;
  std::string_view payload;

  bool is_readable() const {
    return header.compressed_size == 0 && (header.kind == cubin_entry || header.kind == ptx_entry);
  }
  Image image() const {
    return {header.kind == cubin_entry ? CodeType::cubin : CodeType::ptx, payload};
  }
};

std::vector<Entry> read_entries(std::string_view bytes) {
  const auto file = read_at<FileHeader>(bytes, 0);
  std::vector<Entry> entries;
  for (std::string_view rest = slice(bytes, file.header_size, file.size); !rest.empty();) {
    const auto entry = read_at<EntryHeader>(rest, 0);
    if (entry.header_size < sizeof entry) {
      fail<FormatError>("it is damaged");
    }
    entries.push_back({entry, slice(rest, entry.header_size, entry.size)});
    rest.remove_prefix(entry.header_size + entry.size);
  }
  return entries;
}

/// The driver takes any cubin before any PTX, then the newest target, and then sm_90a before sm_90.
/// Nothing if the device cannot run the entry.
std::optional<std::tuple<bool, int, bool>> preference_for(const Entry& entry, int capability) {
  const auto target = static_cast<int>(entry.header.architecture);
  const bool is_cubin = entry.header.kind == cubin_entry;
  const bool is_specific = (entry.header.flags & specific_flag) != 0;
  const bool needs_same_major = is_cubin || (entry.header.flags & family_flag) != 0;
  if ((!is_cubin && entry.header.kind != ptx_entry) || target > capability ||
      (is_specific && target != capability) ||
      (needs_same_major && target / 10 != capability / 10)) {
    return std::nullopt;
  }
  return std::tuple{is_cubin, target, is_specific};
}

}  // namespace

Contents read_fatbin(std::string_view bytes) {
  Contents contents;
  std::set<std::uint32_t> architectures;
  bool from_cubin = false;
  for (const Entry& entry : read_entries(bytes)) {
    architectures.insert(entry.header.architecture);
    if (entry.is_readable() && !from_cubin) {
      contents = read_contents(entry.image().type, entry.payload);
      from_cubin = entry.header.kind == cubin_entry;
    }
  }

  // Registers and shared memory differ from target to target.
  if (architectures.size() != 1) {
    for (KernelInfo& kernel : contents.kernels) {
      kernel.resources.reset();
    }
  }
  contents.arch = architectures.size() == 1 ? fmt::format("sm_{}", *architectures.begin()) : "";
  return contents;
}

std::optional<Image> fatbin_image_for(std::string_view bytes, int capability) {
  const std::vector<Entry> entries = read_entries(bytes);
  const auto preference = [&](const Entry& entry) { return preference_for(entry, capability); };
  const auto best = std::ranges::max_element(entries, {}, preference);
  return best != entries.end() && preference(*best) && best->is_readable()
             ? std::optional{best->image()}
             : std::nullopt;
}

}  // namespace kiln::detail
