// The shelf has two kinds of note. Under a prefix's identity are the words that its headers have
// been seen to mention, which decide how a program is split; under a split's key is a `Note`.

#include "compile/precompiled/precompiler.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "cache/settings.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto expensive = 250ms;
constexpr auto max_wait = 1min;
constexpr std::uint64_t large_header = std::uint64_t{32} << 20;

struct Settings {
  std::atomic<std::uint64_t> max_size{
      size_from_environment("KILN_PCH_MAX_SIZE", std::uint64_t{2} << 30)};
  std::unique_ptr<Shelf> shelf = make_private_shelf();
};

Shelf& shelf() { return *immortal<Settings>().shelf; }

struct Note {
  std::uint32_t sightings = 0;  ///< Since the last attempt.
  std::uint32_t attempts = 0;
  std::set<Digest> macros;  ///< Of the last sighting.
  std::optional<HeaderInfo> header;

  /// Each attempt that fails, goes stale or is dropped makes the next one rarer.
  bool is_due(bool has_large_header) const {
    return sightings >= (has_large_header ? 8U : 1U) << (2 * std::min(attempts, 8U));
  }

  static Note load(const Digest& key) {
    Note note;
    if (const auto bytes = shelf().notes().load(key.hex())) {
      ByteReader reader{*bytes};
      note.sightings = reader.get<std::uint32_t>();
      note.attempts = reader.get<std::uint32_t>();
      const auto macros = get_list(reader, [](ByteReader& from) { return from.get<Digest>(); });
      note.macros.insert(macros.begin(), macros.end());
      note.header = reader.done() ? std::nullopt : std::optional{HeaderInfo::read(reader)};
    }
    return note;
  }

  void store(const Digest& key) const {
    ByteWriter writer;
    put_list(writer.put(sightings).put(attempts), macros,
             [](ByteWriter& to, const Digest& macro) { to.put(macro); });
    if (header) {
      header->write(writer);
    }
    shelf().notes().store(key.hex(), writer.bytes());
  }
};

Words words_of(const Prefix& prefix) {
  return Words{shelf().notes().load(prefix.identity().hex()).value_or("")};
}

/// The caller holds the lease.
void add_sighting(const Split& split) {
  Note note = Note::load(split.key);
  ++note.sightings;
  note.macros = split.all_macros;
  note.store(split.key);
}

std::optional<PrecompiledHeader> open(const Occasion& occasion, const Split& split) {
  Note note = Note::load(split.key);
  if (!note.header || !has_room_to_precompile()) {
    return std::nullopt;
  }
  Shelf::File file = shelf().open(note.header->file_name);
  PrecompiledHeader header{split, std::move(*note.header), std::move(file)};
  return header.suits(occasion) ? std::optional{std::move(header)} : std::nullopt;
}

/// The caller holds the lease. The attempt is noted first, as it may end the process.
void attempt(const Occasion& occasion, const Prefix& prefix, const Split& split,
             const Note& before) {
  Note note{0, before.attempts + 1, {}, {}};
  note.store(split.key);
  auto [info, problem] = precompile(occasion, split, shelf(), max_precompiled_size());
  Words words = words_of(prefix);
  words.merge(info.words);
  shelf().notes().store(prefix.identity().hex(), words.encoded());
  if (problem.empty()) {
    log(LogLevel::info, "precompiled the headers of {}", occasion.request.name);
    note.header = std::move(info);
    note.store(split.key);
    return;
  }
  log(LogLevel::info, "the headers of {} are not precompiled: {}", occasion.request.name, problem);
  // Macros that turn out to matter are no obstacle if the last program had them too.
  if (const Split next = prefix.split(words);
      next.key != split.key && std::ranges::includes(before.macros, next.kept_macros)) {
    if (const auto lease = shelf().notes().try_lease(next.key.hex())) {
      add_sighting(next);
    }
  }
}

// Line information names each file, and a program's own precompiled headers would clash with these.
bool can_precompile(const CompileRequest& request) {
  return max_precompiled_size() > 0 && nvrtc().version >= CudaVersion{12, 9} &&
         !request.has_line_info() && !has_flag(request.flags, Flag::Kind::precompiled_header);
}

}  // namespace

std::uint64_t max_precompiled_size() { return immortal<Settings>().max_size; }

void share_precompiled_headers(const fs::path& folder) {
  pin_precompiled_heap(folder);
  immortal<Settings>().shelf = make_shared_shelf(folder);
}

Precompiler::~Precompiler() {
  try {
    for (const Split& split : paid_for_) {
      if (const auto lease = shelf().notes().try_lease(split.key.hex())) {
        add_sighting(split);
      }
    }
  } catch (const std::exception& error) {
    log(LogLevel::info, "cannot note a prefix: {}", error.what());
  }
}

std::optional<PrecompiledHeader> Precompiler::find(const Occasion& occasion) try {
  passed_over_.clear();
  if (!can_precompile(occasion.request)) {
    return std::nullopt;
  }
  std::vector<Prefix> prefixes = Prefix::all_of(occasion.input, occasion.tree, occasion.roots);
  std::erase_if(prefixes, [](const Prefix& prefix) {
    return !prefix.has_includes() && !shelf().is_shared();
  });

  std::optional<PrecompiledHeader> ready;
  const auto shorter = std::ranges::find_if(prefixes, [&](const Prefix& prefix) {
    return (ready = open(occasion, prefix.split(words_of(prefix)))).has_value();
  });
  for (auto longer = prefixes.begin(); longer != shorter; ++longer) {
    if (auto made = make_if_due(occasion, *longer, ready && ready->info.size >= large_header)) {
      return made;
    }
  }
  return ready;
} catch (const std::runtime_error& error) {
  log(LogLevel::info, "the headers of {} are not precompiled: {}", occasion.request.name,
      error.what());
  return std::nullopt;
}

std::optional<PrecompiledHeader> Precompiler::make_if_due(const Occasion& occasion,
                                                          const Prefix& prefix,
                                                          bool has_large_header) {
  const auto deadline = std::chrono::steady_clock::now() + max_wait;
  while (std::chrono::steady_clock::now() < deadline) {
    Split split = prefix.split(words_of(prefix));
    const auto lease = shelf().notes().try_lease(split.key.hex());
    if (auto header = open(occasion, split)) {
      return header;
    }
    if (!lease && shelf().is_shared()) {  // Waiting beats reading the same headers beside it.
      std::this_thread::sleep_for(5ms);
      continue;
    }
    if (const Note note = Note::load(split.key); lease && note.is_due(has_large_header) &&
                                                 has_room_to_precompile() &&
                                                 prepare_nvrtc_to_precompile()) {
      attempt(occasion, prefix, split, note);
      continue;
    }
    if (shelf().is_shared()) {
      add_sighting(split);
    } else {
      passed_over_.push_back(std::move(split));
    }
    break;
  }
  return std::nullopt;
}

void Precompiler::count(std::chrono::steady_clock::duration taken) {
  for (Split& split : std::exchange(passed_over_, {})) {
    if (taken >= expensive && std::ranges::count(paid_for_, split.key, &Split::key) == 0) {
      paid_for_.push_back(std::move(split));
    }
  }
}

void Precompiler::discard(const PrecompiledHeader& header) try {
  if (const auto lease = shelf().notes().try_lease(header.split.key.hex())) {
    Note{0, Note::load(header.split.key).attempts, {}, {}}.store(header.split.key);
  }
} catch (const Error& error) {
  log(LogLevel::info, "cannot discard a precompiled header: {}", error.what());
}

}  // namespace kiln::detail

void kiln::set_precompiled_headers_max_size(std::uint64_t bytes) noexcept {
  detail::immortal<detail::Settings>().max_size = bytes;
}
