#pragma once

#include <cstdint>

// The binary interface of DLPack 1.2, which is newer than the header that distributions ship.
namespace kiln::bindings::dlpack {

inline constexpr std::int32_t host = 1;
inline constexpr std::int32_t cuda = 2;
inline constexpr std::int32_t pinned = 3;
inline constexpr std::int32_t managed = 13;
inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::uint64_t copied_flag = 2;
inline constexpr std::uint64_t padded_flag = 4;  ///< Numbers of under 8 bits have a byte each.

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct DataType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  bool operator==(const DataType&) const = default;
};

struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  DataType type;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct LegacyManaged {
  static constexpr const char* capsule_name = "dltensor";

  Tensor tensor;
  void* context;
  void (*deleter)(LegacyManaged*);
};

struct Managed {
  static constexpr const char* capsule_name = "dltensor_versioned";

  Version version;
  void* context;
  void (*deleter)(Managed*);
  std::uint64_t flags;
  Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` points to. Its functions give 0, or set Python's
/// error.
struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  void* export_managed;
  void* import_managed;
  int (*view)(void* object, Tensor* tensor);  ///< May be null.
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

}  // namespace kiln::bindings::dlpack
