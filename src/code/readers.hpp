#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "code/code_data.hpp"

// Each reader takes bytes that anyone may have made, and throws FormatError if they are damaged.
namespace kiln::detail {

std::optional<CodeType> detect_type(std::string_view bytes);

/// What code of any type reveals, which for some is nothing.
Contents read_contents(CodeType type, std::string_view bytes);

Contents read_cubin(std::string_view bytes);
Contents read_ptx(std::string_view text);
/// Describes a fatbin by its first cubin, or else by its last PTX.
Contents read_fatbin(std::string_view bytes);

/// The code for one target in a fatbin.
struct Image {
  CodeType type = CodeType::cubin;
  std::string_view bytes{};
};

/// The image that the driver runs on a device whose compute capability is, say, 90. Nothing if
/// there is none, or if it may be a compressed one.
std::optional<Image> fatbin_image_for(std::string_view bytes, int capability);

/// What a kernel's source says of its launches. Extents that it leaves open are 0.
struct DeclaredShape {
  std::array<std::uint32_t, 3> block{};
  std::array<std::uint32_t, 3> cluster{};
  bool grid_counts_clusters = false;  ///< To the driver, as `__block_size__` asks.

  bool operator==(const DeclaredShape&) const = default;
};

/// By symbol. Kernels that declare nothing are left out.
using DeclaredShapes = std::map<std::string, DeclaredShape, std::less<>>;

DeclaredShapes cubin_shapes(std::string_view bytes);
DeclaredShapes ptx_shapes(std::string_view text);

/// The symbols that code defines for other code, and that nothing else may define too.
std::vector<std::string> cubin_definitions(std::string_view bytes);
std::vector<std::string> ptx_definitions(std::string_view text);

/// The functions that code calls and does not define.
std::vector<std::string> cubin_imports(std::string_view bytes);
std::vector<std::string> ptx_imports(std::string_view text);

struct PtxVariable {
  std::string name;
  std::size_t size = 0;
  bool is_used = false;  ///< By code, or by another variable's initializer.
};

/// The variables in global memory that PTX defines or declares.
std::vector<PtxVariable> ptx_variables(std::string_view text);

/// As `Contents::state_size`.
std::size_t ptx_state_size(std::string_view text);
/// Whether a variable is a constant that the compiler or the toolkit's libraries brought in.
bool is_toolkit_constant(std::string_view symbol);

bool looks_like_ptx(std::string_view text);

}  // namespace kiln::detail
