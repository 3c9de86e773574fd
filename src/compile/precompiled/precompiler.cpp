// The store's metadata has two kinds of entry. Under a prefix's identity are the identifiers that
// its headers have been seen to mention, which decide how a program is split. Under a split's key
// is a `SplitHistory`.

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

constexpr auto slow_compile = 250ms;
constexpr auto max_wait = 1min;
constexpr std::uint64_t large_header = std::uint64_t{32} << 20;

struct Settings {
  std::atomic<std::uint64_t> max_size{
      size_from_environment("KILN_PCH_MAX_SIZE", std::uint64_t{2} << 30)};
  std::unique_ptr<PrecompiledHeaderStore> header_store = make_private_header_store();
};

PrecompiledHeaderStore& header_store() { return *immortal<Settings>().header_store; }

/// How often a split has been compiled and precompiled, and its header if there is one.
struct SplitHistory {
  std::uint32_t uses = 0;  ///< Compiles without a header, since the last attempt.
  std::uint32_t attempts = 0;
  std::set<Digest> macros;  ///< Of the last such compile.
  std::optional<HeaderInfo> header;

  /// Each attempt that fails, goes stale or is dropped makes the next one rarer.
  bool is_due(bool has_large_header) const {
    return uses >= (has_large_header ? 8U : 1U) << (2 * std::min(attempts, 8U));
  }

  static SplitHistory load(const Digest& key) {
    SplitHistory history;
    if (const auto bytes = header_store().metadata().load(key.hex())) {
      ByteReader reader{*bytes};
      history.uses = reader.get<std::uint32_t>();
      history.attempts = reader.get<std::uint32_t>();
      const auto macros = get_list(reader, [](ByteReader& from) { return from.get<Digest>(); });
      history.macros.insert(macros.begin(), macros.end());
      history.header = reader.done() ? std::nullopt : std::optional{HeaderInfo::read(reader)};
    }
    return history;
  }

  void store(const Digest& key) const {
    ByteWriter writer;
    put_list(writer.put(uses).put(attempts), macros,
             [](ByteWriter& to, const Digest& macro) { to.put(macro); });
    if (header) {
      header->write(writer);
    }
    header_store().metadata().store(key.hex(), writer.bytes());
  }
};

IdentifierSet known_identifiers(const Prefix& prefix) {
  return IdentifierSet{header_store().metadata().load(prefix.identity().hex()).value_or("")};
}

/// Counts a compile of `split` without a header. The caller holds the split's lease.
void record_use(const Split& split) {
  SplitHistory history = SplitHistory::load(split.key);
  ++history.uses;
  history.macros = split.all_macros;
  history.store(split.key);
}

std::optional<PrecompiledHeader> open(const PrecompileRequest& compile, const Split& split) {
  SplitHistory history = SplitHistory::load(split.key);
  if (!history.header || !has_room_to_precompile()) {
    return std::nullopt;
  }
  PrecompiledHeaderStore::File file = header_store().open(history.header->file_name);
  PrecompiledHeader header{split, std::move(*history.header), std::move(file)};
  return header.is_valid_for(compile) ? std::optional{std::move(header)} : std::nullopt;
}

/// Tries to precompile `split`, whose lease the caller holds. The attempt is recorded first, as it
/// may end the process.
void attempt(const PrecompileRequest& compile, const Prefix& prefix, const Split& split,
             const SplitHistory& before) {
  SplitHistory history{0, before.attempts + 1, {}, {}};
  history.store(split.key);
  auto [info, why_not] = precompile(compile, split, header_store(), max_precompiled_size());
  IdentifierSet identifiers = known_identifiers(prefix);
  identifiers.merge(info.identifiers);
  header_store().metadata().store(prefix.identity().hex(), identifiers.encoded());
  if (why_not.empty()) {
    log(LogLevel::info, "precompiled the headers of {}", compile.request.name);
    history.header = std::move(info);
    history.store(split.key);
    return;
  }
  log(LogLevel::info, "the headers of {} are not precompiled: {}", compile.request.name, why_not);
  // The headers need some of the moved macros. If the last program had the same values for them, it
  // counts as a use of the split that keeps them.
  if (const Split next = prefix.split(identifiers);
      next.key != split.key && std::ranges::includes(before.macros, next.kept_macros)) {
    if (const auto lease = header_store().metadata().try_lease(next.key.hex())) {
      record_use(next);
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
  immortal<Settings>().header_store = make_shared_header_store(folder);
}

Precompiler::~Precompiler() {
  try {
    for (const Split& split : slow_splits_) {
      if (const auto lease = header_store().metadata().try_lease(split.key.hex())) {
        record_use(split);
      }
    }
  } catch (const std::exception& error) {
    log(LogLevel::info, "cannot note a prefix: {}", error.what());
  }
}

std::optional<PrecompiledHeader> Precompiler::find(const PrecompileRequest& compile) try {
  without_header_.clear();
  if (!can_precompile(compile.request)) {
    return std::nullopt;
  }
  std::vector<Prefix> prefixes = Prefix::all_of(compile.input, compile.tree, compile.roots);
  std::erase_if(prefixes, [](const Prefix& prefix) {
    return !prefix.has_includes() && !header_store().is_shared();
  });

  std::optional<PrecompiledHeader> ready;
  const auto shorter = std::ranges::find_if(prefixes, [&](const Prefix& prefix) {
    return (ready = open(compile, prefix.split(known_identifiers(prefix)))).has_value();
  });
  for (auto longer = prefixes.begin(); longer != shorter; ++longer) {
    if (auto made = make_if_due(compile, *longer, ready && ready->info.size >= large_header)) {
      return made;
    }
  }
  return ready;
} catch (const std::runtime_error& error) {
  log(LogLevel::info, "the headers of {} are not precompiled: {}", compile.request.name,
      error.what());
  return std::nullopt;
}

std::optional<PrecompiledHeader> Precompiler::make_if_due(const PrecompileRequest& compile,
                                                          const Prefix& prefix,
                                                          bool has_large_header) {
  const auto deadline = std::chrono::steady_clock::now() + max_wait;
  while (std::chrono::steady_clock::now() < deadline) {
    Split split = prefix.split(known_identifiers(prefix));
    const auto lease = header_store().metadata().try_lease(split.key.hex());
    if (auto header = open(compile, split)) {
      return header;
    }
    // Another process may be making this header, and waiting beats parsing the same text again.
    if (!lease && header_store().is_shared()) {
      std::this_thread::sleep_for(5ms);
      continue;
    }
    if (const SplitHistory history = SplitHistory::load(split.key);
        lease && history.is_due(has_large_header) && has_room_to_precompile() &&
        prepare_nvrtc_to_precompile()) {
      attempt(compile, prefix, split, history);
      continue;
    }
    if (header_store().is_shared()) {
      record_use(split);
    } else {
      without_header_.push_back(std::move(split));
    }
    break;
  }
  return std::nullopt;
}

void Precompiler::report_time(std::chrono::steady_clock::duration taken) {
  for (Split& split : std::exchange(without_header_, {})) {
    if (taken >= slow_compile && std::ranges::count(slow_splits_, split.key, &Split::key) == 0) {
      slow_splits_.push_back(std::move(split));
    }
  }
}

void Precompiler::discard(const PrecompiledHeader& header) try {
  if (const auto lease = header_store().metadata().try_lease(header.split.key.hex())) {
    SplitHistory{0, SplitHistory::load(header.split.key).attempts, {}, {}}.store(header.split.key);
  }
} catch (const Error& error) {
  log(LogLevel::info, "cannot discard a precompiled header: {}", error.what());
}

}  // namespace kiln::detail

void kiln::set_precompiled_headers_max_size(std::uint64_t bytes) noexcept {
  detail::immortal<detail::Settings>().max_size = bytes;
}
