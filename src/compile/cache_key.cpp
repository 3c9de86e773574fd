#include "compile/cache_key.hpp"

#include "embedded_kernels.hpp"
#include "kiln/version.hpp"
#include "support/immortal.hpp"

namespace kiln::detail {
namespace {

/// Raise this whenever the same request comes to give another result, or the layout of a cached
/// variant changes.
constexpr std::uint32_t revision = 2;

Digest own_identity() {
  ByteWriter writer;
  writer.put(revision).put_string(version());
  for (const auto& [name, text] : embedded_kernels()) {
    writer.put_string(name).put(hash(text));
  }
  return hash(writer.bytes());
}

}  // namespace

KeyWriter::KeyWriter(std::string_view purpose) {
  writer_.put(once([] { return own_identity(); })).put_string(purpose);
}

}  // namespace kiln::detail
