#include "support/envelope.hpp"

#include "kiln/version.hpp"
#include "support/bytes.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

std::string seal(const Format& format, std::string_view payload) {
  std::string bytes{format.magic};
  bytes += ByteWriter{}.put(format.version).put_size(payload.size()).bytes();
  bytes += payload;
  bytes += ByteWriter{}.put(hash(bytes)).bytes();
  return bytes;
}

std::string_view unseal(const Format& format, std::string_view bytes) {
  ByteReader reader{bytes};
  const std::string_view magic = reader.take(format.magic.size());
  const auto stored_version = reader.get<std::uint32_t>();
  const std::string_view payload = reader.get_string();
  const auto checksum = reader.get<Digest>();
  if (magic != format.magic || !reader.done() ||
      checksum != hash(bytes.substr(0, bytes.size() - sizeof(Digest)))) {
    fail<FormatError>("it is damaged: its checksum does not match");
  }
  if (stored_version == 0 || stored_version > format.version) {
    fail<FormatError>("it has format version {}, but Kiln {} reads up to version {}; upgrade Kiln",
                      stored_version, version(), format.version);
  }
  return payload;
}

std::uint32_t version_of(const Format& format, std::string_view bytes) {
  return ByteReader{bytes.substr(format.magic.size())}.get<std::uint32_t>();
}

}  // namespace kiln::detail
