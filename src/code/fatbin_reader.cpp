// A fatbin is a header and a run of entries, one for each target. The layout is undocumented.

#include <set>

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
};

constexpr std::uint16_t ptx_entry = 1;
constexpr std::uint16_t cubin_entry = 2;

}  // namespace

Contents read_fatbin(std::string_view bytes) {
  const auto file = read_at<FileHeader>(bytes, 0);
  Contents contents;
  std::set<std::uint32_t> architectures;
  bool from_cubin = false;
  for (std::string_view rest = slice(bytes, file.header_size, file.size); !rest.empty();) {
    const auto entry = read_at<EntryHeader>(rest, 0);
    if (entry.header_size < sizeof entry) {
      fail<FormatError>("it is damaged");
    }
    const std::string_view payload = slice(rest, entry.header_size, entry.size);
    rest.remove_prefix(entry.header_size + entry.size);
    architectures.insert(entry.architecture);

    if (entry.compressed_size != 0 || from_cubin) {
      continue;
    }
    if (entry.kind == cubin_entry) {
      contents = read_cubin(payload);
      from_cubin = true;
    } else if (entry.kind == ptx_entry) {
      contents = read_ptx(payload);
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

}  // namespace kiln::detail
