#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/fail.hpp"

// Bytes are held in std::string, as the C interfaces that make and take them want char.
namespace kiln::detail {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> as_bytes(std::string_view text) {
  return std::as_bytes(std::span{text});
}

/// Part of `bytes`. Throws `FormatError` if it lies outside them.
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail<FormatError>("it is truncated or damaged");
  }
  return bytes.substr(offset, size);
}

template <class T>
  requires std::is_trivially_copyable_v<T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  slice(bytes, offset, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

/// Serialises values as their little-endian bytes, and strings behind a u64 size.
class ByteWriter {
 public:
  template <class T>
    requires std::has_unique_object_representations_v<T>
  ByteWriter& put(const T& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    return *this;
  }

  ByteWriter& put_size(std::size_t size) { return put(static_cast<std::uint64_t>(size)); }

  ByteWriter& put_string(std::string_view text) {
    put_size(text.size());
    bytes_.append(text);
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Reads what a `ByteWriter` wrote. Throws `FormatError` past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : bytes_{bytes} {}

  template <class T>
  T get() {
    return read_at<T>(take(sizeof(T)), 0);
  }

  /// An enumerator no later than `last`.
  template <class Enum>
  Enum get_enum(Enum last) {
    const auto value = get<std::underlying_type_t<Enum>>();
    if (value > static_cast<std::underlying_type_t<Enum>>(last)) {
      fail<FormatError>("it is damaged");
    }
    return static_cast<Enum>(value);
  }

  std::size_t get_size() { return get<std::uint64_t>(); }
  std::string_view get_string() { return take(get_size()); }

  std::string_view take(std::uint64_t size) {
    const std::string_view part = slice(bytes_, 0, size);
    bytes_.remove_prefix(size);
    return part;
  }

  std::size_t remaining() const { return bytes_.size(); }
  bool done() const { return bytes_.empty(); }

 private:
  std::string_view bytes_;
};

template <class Range, class Put>
void put_list(ByteWriter& writer, const Range& items, Put put) {
  writer.put_size(items.size());
  for (const auto& item : items) {
    put(writer, item);
  }
}

template <class Get>
auto get_list(ByteReader& reader, Get get) {
  std::vector<decltype(get(reader))> items;
  for (std::size_t count = reader.get_size(); count > 0; --count) {
    items.push_back(get(reader));
  }
  return items;
}

inline void put_text(ByteWriter& writer, std::string_view text) { writer.put_string(text); }
inline std::string get_text(ByteReader& reader) { return std::string{reader.get_string()}; }

inline void put_flag(ByteWriter& writer, bool flag) { writer.put(static_cast<std::uint8_t>(flag)); }
inline bool get_flag(ByteReader& reader) { return reader.get<std::uint8_t>() != 0; }

}  // namespace kiln::detail
