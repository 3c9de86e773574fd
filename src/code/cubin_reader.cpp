// A cubin is an ELF file. NVIDIA does not document its .nv.info records, so a GPU test compares
// what is read here with what the driver reports.

#include <elf.h>

#include <algorithm>
#include <map>

#include "code/readers.hpp"
#include "code/spelling.hpp"
#include "support/bytes.hpp"

namespace kiln::detail {
namespace {

constexpr unsigned char kernel_flag = 0x10;     // In a symbol's st_other.
constexpr unsigned char cuda_object_type = 13;  // STT_OBJECT in relocatable code.
constexpr std::uint8_t sized_record = 4;        // Other formats hold their value in the header.
constexpr std::uint8_t block_record = 0x10;
constexpr std::uint8_t frame_size_record = 0x11;
constexpr std::uint8_t stack_size_record = 0x12;
constexpr std::uint8_t parameter_record = 0x17;
constexpr std::uint8_t register_count_record = 0x2f;
constexpr std::uint8_t cluster_record = 0x3d;
constexpr std::uint8_t large_parameter_record = 0x45;
constexpr std::uint8_t blocks_are_clusters_record = 0x5b;

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::string_view rest = table.substr(std::min(offset, table.size()));
  return rest.substr(0, rest.find('\0'));
}

class Elf {
 public:
  explicit Elf(std::string_view bytes) : bytes_{bytes}, header_{read_at<Elf64_Ehdr>(bytes, 0)} {
    // The driver takes no size with a cubin, so nothing in it may point past the end.
    slice(bytes, header_.e_phoff, std::uint64_t{header_.e_phnum} * header_.e_phentsize);
    const std::string_view names = content(section(header_.e_shstrndx));
    for (std::size_t index = 0; index < header_.e_shnum; ++index) {
      const Elf64_Shdr entry = section(index);
      const std::string_view name = string_at(names, entry.sh_name);
      if (entry.sh_type == SHT_PROGBITS) {
        content(entry);
      }
      by_name_.emplace(name, entry);
    }
  }

  const Elf64_Ehdr& header() const { return header_; }

  Elf64_Shdr section(std::size_t index) const {
    const std::string_view table =
        slice(bytes_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    return read_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr));
  }

  /// An empty section if there is none of that name.
  Elf64_Shdr section(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : Elf64_Shdr{};
  }

  std::string_view content(const Elf64_Shdr& entry) const {
    return slice(bytes_, entry.sh_offset, entry.sh_size);
  }

 private:
  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::map<std::string_view, Elf64_Shdr> by_name_;
};

template <class Visit>
void for_each_record(std::string_view section, Visit visit) {
  for (ByteReader reader{section}; !reader.done();) {
    const auto format = reader.get<std::uint8_t>();
    const auto attribute = reader.get<std::uint8_t>();
    const auto size = reader.get<std::uint16_t>();
    visit(attribute, reader.take(format == sized_record ? size : 0));
  }
}

template <class Visit>
void for_each_definition(const Elf& elf, Visit visit) {
  const Elf64_Shdr table = elf.section(".symtab");
  const std::string_view symbols = elf.content(table);
  const std::string_view names = elf.content(elf.section(table.sh_link));
  for (std::size_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
    const auto symbol = read_at<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
    if (symbol.st_shndx != SHN_UNDEF) {
      visit(index, symbol, std::string{string_at(names, symbol.st_name)});
    }
  }
}

int read_architecture(const Elf64_Ehdr& header) {
  const bool shifted = header.e_ident[EI_ABIVERSION] >= 8;
  return static_cast<int>((header.e_flags >> (shifted ? 8 : 0)) & 0xff);
}

std::vector<Type> read_parameters(std::string_view section) {
  std::map<std::uint16_t, std::size_t> sizes;
  for_each_record(section, [&](std::uint8_t attribute, std::string_view payload) {
    if (attribute == parameter_record || attribute == large_parameter_record) {
      const auto word = read_at<std::uint32_t>(payload, 8);
      sizes[read_at<std::uint16_t>(payload, 4)] =
          attribute == parameter_record ? word >> 18 : word & 0xffff;
    }
  });
  std::vector<Type> types;
  types.reserve(sizes.size());
  for (const auto& [ordinal, size] : sizes) {
    types.push_back({.size = size});
  }
  return types;
}

std::map<std::size_t, Resources> read_resources_by_symbol(std::string_view section) {
  std::map<std::size_t, Resources> resources;
  for_each_record(section, [&](std::uint8_t attribute, std::string_view payload) {
    const bool stack = attribute == frame_size_record || attribute == stack_size_record;
    if (!stack && attribute != register_count_record) {
      return;
    }
    Resources& entry = resources[read_at<std::uint32_t>(payload, 0)];
    const auto value = read_at<std::int32_t>(payload, 4);
    if (!stack) {
      entry.registers = value;
    } else if (value > 0) {  // Recursion makes it -1.
      entry.local_memory = std::max(entry.local_memory, static_cast<std::size_t>(value));
    }
  });
  return resources;
}

std::size_t read_shared_memory(const Elf& elf, const std::string& kernel) {
  // From sm_90 on, a finished cubin counts the kilobyte that the system reserves in each block.
  const bool padded = read_architecture(elf.header()) >= 90 && elf.header().e_type == ET_EXEC;
  const std::size_t size = elf.section(".nv.shared." + kernel).sh_size;
  return padded && size >= 1024 ? size - 1024 : size;
}

/// Whether the cubin was made for an architecture-specific target, such as sm_90a.
bool is_specific(const Elf& elf) {
  return elf.header().e_ident[EI_ABIVERSION] >= 8
             ? elf.content(elf.section(".nv.compat")).starts_with("\x02\x09\x01")
             : (elf.header().e_flags & 0x800) != 0;
}

bool is_variable(const Elf& elf, const Elf64_Sym& symbol, std::string_view name) {
  const unsigned char type = ELF64_ST_TYPE(symbol.st_info);
  if ((type != STT_OBJECT && type != cuda_object_type) || name.starts_with('$') ||
      symbol.st_shndx >= elf.header().e_shnum) {
    return false;
  }
  const auto home = elf.section(symbol.st_shndx).sh_name;
  return home == elf.section(".nv.global").sh_name ||
         home == elf.section(".nv.global.init").sh_name ||
         home == elf.section(".nv.constant3").sh_name;
}

bool is_kernel(const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kernel_flag) != 0;
}

DeclaredShape read_shape(std::string_view section) {
  DeclaredShape shape;
  for_each_record(section, [&](std::uint8_t attribute, std::string_view payload) {
    if (attribute == block_record || attribute == cluster_record) {
      (attribute == block_record ? shape.block : shape.cluster) =
          read_at<std::array<std::uint32_t, 3>>(payload, 0);
    }
    shape.grid_counts_clusters |= attribute == blocks_are_clusters_record;
  });
  return shape;
}

}  // namespace

DeclaredShapes cubin_shapes(std::string_view bytes) {
  const Elf elf{bytes};
  DeclaredShapes shapes;
  for_each_definition(
      elf, [&](std::size_t /*index*/, const Elf64_Sym& symbol, const std::string& name) {
        if (is_kernel(symbol)) {
          shapes.emplace(name, read_shape(elf.content(elf.section(".nv.info." + name))));
        }
      });
  std::erase_if(shapes, [](const auto& each) { return each.second == DeclaredShape{}; });
  return shapes;
}

std::vector<std::string> cubin_definitions(std::string_view bytes) {
  std::vector<std::string> names;
  for_each_definition(Elf{bytes},
                      [&](std::size_t /*index*/, const Elf64_Sym& symbol, const std::string& name) {
                        if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && !name.starts_with('.')) {
                          names.push_back(name);
                        }
                      });
  return names;
}

std::vector<std::string> cubin_imports(std::string_view bytes) {
  const Elf elf{bytes};
  const Elf64_Shdr table = elf.section(".symtab");
  const std::string_view symbols = elf.content(table);
  std::vector<std::string> names;
  for (std::size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols, at);
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
      names.emplace_back(string_at(elf.content(elf.section(table.sh_link)), symbol.st_name));
    }
  }
  return names;
}

Contents read_cubin(std::string_view bytes) {
  const Elf elf{bytes};
  auto resources = read_resources_by_symbol(elf.content(elf.section(".nv.info")));

  Contents contents;
  contents.arch =
      fmt::format("sm_{}{}", read_architecture(elf.header()), is_specific(elf) ? "a" : "");
  for_each_definition(
      elf, [&](std::size_t index, const Elf64_Sym& symbol, const std::string& name) {
        if (is_kernel(symbol)) {
          KernelInfo kernel =
              describe_kernel(name, read_parameters(elf.content(elf.section(".nv.info." + name))));
          resources[index].shared_memory = read_shared_memory(elf, name);
          kernel.resources = resources[index];
          contents.kernels.push_back(std::move(kernel));
        } else if (is_variable(elf, symbol, name)) {
          contents.variables.push_back(name);
          const bool is_constant =
              elf.section(symbol.st_shndx).sh_name == elf.section(".nv.constant3").sh_name;
          contents.state_size += is_constant || is_toolkit_constant(name) ? 0 : symbol.st_size;
        }
      });
  return contents;
}

}  // namespace kiln::detail
