#include "kiln/object_code.hpp"

#include "code/code_format.hpp"
#include "code/lookup.hpp"
#include "code/readers.hpp"
#include "support/bytes.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln {

using namespace detail;

namespace {

CodeData read_bare_code(std::string_view bytes, std::string_view name) {
  const auto type = detect_type(bytes);
  if (!type) {
    fail<FormatError>("{}", bytes.empty() ? "it is empty"
                                          : "it is not a cubin, PTX, LTO-IR, fatbin, object file, "
                                            "static library or saved ObjectCode");
  }
  if (*type == CodeType::ptx) {
    bytes = without_byte_order_mark(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
  }
  return {*type, std::string{name}, std::string{bytes}, read_contents(*type, bytes)};
}

}  // namespace

ObjectCode detail::make_object_code(CodeData data, CacheOrigin origin) {
  sort_by_name(data.contents.kernels);
  return Access::make<ObjectCode>(std::make_shared<const CodeData>(std::move(data)), origin);
}

std::string_view to_string(CacheOrigin origin) noexcept {
  switch (origin) {
    case CacheOrigin::memory: return "memory";
    case CacheOrigin::disk: return "disk";
    case CacheOrigin::remote: return "remote";
    case CacheOrigin::miss: break;
  }
  return "miss";
}

std::string_view to_string(CodeType type) noexcept {
  switch (type) {
    case CodeType::cubin: return "cubin";
    case CodeType::ptx: return "ptx";
    case CodeType::ltoir: return "ltoir";
    case CodeType::fatbin: return "fatbin";
    case CodeType::object: return "object";
    case CodeType::library: break;
  }
  return "library";
}

ObjectCode ObjectCode::from_bytes(std::span<const std::byte> bytes,
                                  std::optional<CodeType> expected, std::string_view name) {
  const std::string_view text = as_text(bytes);
  name = name.empty() ? "the code" : name;
  try {
    CodeData data = is_saved_code(text) ? decode_code(text) : read_bare_code(text, name);
    if (expected && *expected != data.type) {
      fail<FormatError>("it is {}, not {}", to_string(data.type), to_string(*expected));
    }
    return make_object_code(std::move(data));
  } catch (const FormatError& error) {
    fail<FormatError>("cannot read {}: {}", name, error.what());
  }
}

ObjectCode ObjectCode::from_ptx(std::string_view text, std::string_view name) {
  return from_bytes(as_bytes(text), CodeType::ptx, name);
}

ObjectCode ObjectCode::from_file(const fs::path& path, std::optional<CodeType> expected) {
  return from_bytes(as_bytes(read_file(path)), expected, path.native());
}

std::vector<std::byte> ObjectCode::serialize() const {
  const std::string encoded = encode_code(*state_);
  const auto view = as_bytes(encoded);
  return {view.begin(), view.end()};
}

void ObjectCode::save(const fs::path& path) const { replace_file(path, encode_code(*state_)); }

void ObjectCode::save_bare(const fs::path& path) const { replace_file(path, state_->bytes); }

CodeType ObjectCode::type() const noexcept { return state_->type; }

const std::string& ObjectCode::name() const noexcept { return state_->name; }

const std::string& ObjectCode::arch() const noexcept { return state_->contents.arch; }

std::span<const std::byte> ObjectCode::bytes() const noexcept { return as_bytes(state_->bytes); }

std::string_view ObjectCode::text() const {
  if (type() != CodeType::ptx) {
    fail("{} is {}, and only ptx is text; use bytes()", name(), to_string(type()));
  }
  return state_->bytes;
}

std::optional<Backend> ObjectCode::made_by() const noexcept { return state_->made_by; }

const std::string& ObjectCode::log() const noexcept { return state_->log; }

const std::vector<Diagnostic>& ObjectCode::diagnostics() const noexcept {
  return state_->diagnostics;
}

const std::vector<KernelInfo>& ObjectCode::kernels() const noexcept {
  return state_->contents.kernels;
}

const KernelInfo& ObjectCode::kernel_info(std::string_view name) const {
  return get_kernel(*state_, kernels(), name);
}

const std::string& ObjectCode::lowered_name(std::string_view name) const {
  const std::string* const variable = find_variable(*state_, name);
  return variable != nullptr ? *variable : kernel_info(name).lowered_name;
}

bool ObjectCode::operator==(const ObjectCode& other) const noexcept {
  return state_ == other.state_ || *state_ == *other.state_;
}

}  // namespace kiln
