#include "tune/winners.hpp"

#include <cmath>

#include "support/envelope.hpp"
#include "support/environment.hpp"
#include "support/file_status.hpp"
#include "support/folders.hpp"
#include "support/log.hpp"

namespace kiln::detail {
namespace {

constexpr Format winner_format{"KILNTUNE", 1};

fs::path folder_of(const fs::path& given) {
  if (!given.empty()) {
    return given;
  }
  const auto named = environment("KILN_TUNING_DIR");
  return named ? fs::path{*named} : default_cache_folder() / "tuning";
}

void put_value(ByteWriter& writer, const std::pair<std::string, Variant::Value>& named) {
  const auto* const number = std::get_if<std::int64_t>(&named.second);
  put_flag(writer.put_string(named.first), number == nullptr);
  if (number != nullptr) {
    writer.put(*number);
  } else {
    writer.put_string(std::get<std::string>(named.second));
  }
}

std::pair<std::string, Variant::Value> get_value(ByteReader& reader) {
  return {get_text(reader), get_flag(reader) ? Variant::Value{get_text(reader)}
                                             : Variant::Value{reader.get<std::int64_t>()}};
}

}  // namespace

Winner decode_winner(std::string_view bytes) {
  ByteReader reader{unseal(winner_format, bytes)};
  reader.get_string();
  return {{get_list(reader, get_value)},
          std::chrono::duration<double, std::pico>{reader.get<std::uint64_t>()}};
}

WinnerFile::WinnerFile(const fs::path& directory, Device device, std::string_view problem)
    : device_{fmt::format("{}, {}, {} multiprocessors", device.name(), device.arch(),
                          device.multiprocessor_count())},
      path_{folder_of(directory) /
            (hash(ByteWriter{}.put_string(device_).put_string(problem).bytes()).hex() + ".tune")} {}

std::optional<Winner> WinnerFile::load() const {
  try {
    if (const auto bytes = try_read_file(path_, 1 << 24)) {
      return decode_winner(*bytes);
    }
  } catch (const FormatError& error) {
    log(LogLevel::warning, "the tuning result {} is ignored: {}", path_.native(), error.what());
  }
  return std::nullopt;
}

void WinnerFile::store(const Winner& winner) const {
  ByteWriter writer;
  put_list(writer.put_string(device_), winner.variant.values, put_value);
  writer.put(static_cast<std::uint64_t>(std::llround(winner.time.count() * 1e9)));
  try {
    if (const fs::path folder = path_.parent_path(); folder == default_cache_folder() / "tuning") {
      make_private_folder(folder.parent_path());
    }
    make_private_folder(path_.parent_path());
    publish_file(path_, seal(winner_format, writer.bytes()));
  } catch (const FileError& error) {
    log(LogLevel::warning, "the tuning result is not stored: {}", error.what());
  }
}

int size_class(std::uint64_t size) {
  return size == 0 ? -1 : static_cast<int>(std::lround(std::log2(static_cast<double>(size))));
}

}  // namespace kiln::detail
