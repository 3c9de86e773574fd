#include "compile/precompiled/header.hpp"

#include <algorithm>

#include "compile/cache_key.hpp"
#include "compile/compilation.hpp"
#include "compile/diagnostics.hpp"
#include "compile/source/stand_ins.hpp"
#include "compile/tracking/tracker.hpp"
#include "support/limits.hpp"
#include "support/log.hpp"
#include "support/scratch_folder.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// The heap for precompiled headers takes only address space. CUB needs more than the default from
/// 13.4 on, and a later change of size would invalidate every header.
constexpr std::size_t heap_size = std::size_t{1} << 30;
constexpr std::string_view first_code = "struct __kiln_end;\n";
constexpr std::string_view remark = "Remark: The warnings can be suppressed";

/// Instantiating early could overlook what the program declares after its includes.
Flags with_header_flag(Flags flags, const std::string& flag) {
  flags.insert(flags.begin() + 1,
               {Flag::parse(flag), Flag::parse("--instantiate-templates-in-pch=false")});
  return flags;
}

/// Where NVRTC says that it is `doing` something with a precompiled header.
std::size_t find_notice(std::string_view log, const std::string& name, std::string_view doing) {
  return log.find(fmt::format("\"{}\": {} precompiled header file", name, doing));
}

/// NVRTC lists the start of the program once while it looks for a prefix, and then begins again.
bool drop_prefix_scan(std::string& listing) {
  const std::string_view first_line = std::string_view{listing}.substr(0, listing.find('\n'));
  const std::size_t restart = listing.find(fmt::format("\n{}\n", first_line));
  listing.erase(0, restart + 1);
  return restart != std::string::npos;
}

/// Whether the headers expanded a moved macro, whose name they must then have built by pasting.
bool expands_sentinel(const ListedFile& top) {
  bool is_found = false;
  for_each_line(top, [&](const ListedFile& /*file*/, const ListedFile::Line& line) {
    is_found = is_found || (contains(line.expansion, macro_sentinel) &&
                            !line.expansion.starts_with("#define "));
  });
  return is_found;
}

std::string why_not_usable(const ListedRun& run, const ListedFile& top, const Tracker& tracker,
                           const Split& split, const HeaderInfo& info, const std::string& name) {
  const auto is_mentioned = [&](const std::string& macro) { return info.identifiers.has(macro); };
  if (const auto macro = std::ranges::find_if(split.moved, is_mentioned);
      macro != split.moved.end()) {
    return "they mention the macro " + *macro;
  }
  if (!run.succeeded || find_notice(run.log, name, "creating") == std::string::npos) {
    return "NVRTC cannot precompile them alone";
  }
  if (expands_sentinel(top)) {
    return "they paste the name of a macro together";
  }
  if (contains("\n" + info.log, "\n" + name + "(") || contains(info.log, " of " + name)) {
    return "they cause a warning about the program itself";
  }
  return tracker.why_uncacheable();
}

/// Whether `log` warns of a redefined macro. That warning gives the line of the first definition,
/// which a move changes.
bool reveals_moved_macro(std::string_view log) {
  return log != without_messages(log, [](std::string_view message) {
           const std::string_view first = message.substr(0, message.find('\n'));
           return contains(first, "#47-D") && !contains(first, stand_in_prefix);
         });
}

}  // namespace

void HeaderInfo::write(ByteWriter& writer) const {
  record.write(writer.put(file_name).put(size).put_string(identifiers.encoded()));
  writer.put_string(log).put_string(own_code);
}

HeaderInfo HeaderInfo::read(ByteReader& reader) {
  return {reader.get<Digest>(),
          reader.get<std::uint64_t>(),
          IdentifierSet{reader.get_string()},
          PrefixRecord::read(reader),
          get_text(reader),
          get_text(reader)};
}

// NVRTC backs its heap with a file in the temporary folder, and dies of SIGBUS if that cannot grow.
bool has_room_to_precompile() {
  const std::string lack =
      free_space(temporary_root()) < heap_size ? "free space in " + temporary_root().native()
      : file_size_limit() < heap_size          ? "file size under ulimit -f"
      : address_space_left() < 2 * heap_size   ? "address space, and as much to spare"
                                               : "";
  if (static std::atomic_flag has_warned; !lack.empty() && !has_warned.test_and_set()) {
    log(LogLevel::warning, "headers are not precompiled, which costs time: that needs {} MiB of {}",
        heap_size >> 20, lack);
  }
  return lack.empty();
}

bool prepare_nvrtc_to_precompile() {
  return once([] {
    using GetSize = nvrtcResult(std::size_t*);
    using SetSize = nvrtcResult(std::size_t);
    auto* const get = reinterpret_cast<GetSize*>(nvrtc().library.symbol("nvrtcGetPCHHeapSize"));
    auto* const set = reinterpret_cast<SetSize*>(nvrtc().library.symbol("nvrtcSetPCHHeapSize"));
    std::size_t size = 0;
    return nvrtc().version >= CudaVersion{12, 9} && get != nullptr && set != nullptr &&
           get(&size) == NVRTC_SUCCESS && (size >= heap_size || set(heap_size) == NVRTC_SUCCESS);
  });
}

void pin_precompiled_heap(const fs::path& staging_folder) {
  if (prepare_nvrtc_to_precompile()) {
    const ScratchFolder folder{staging_folder};
    NvrtcProgram{fmt::format("{}{}", header_stop, first_code), "first.cu", {}}.compile(
        {"--no-cache", "--create-pch=" + (folder.path() / "first.pch").native()});
  }
}

PrecompileResult precompile(const PrecompileRequest& compile, const Split& split,
                            PrecompiledHeaderStore& header_store, std::uint64_t max_size) {
  const std::string& name = compile.request.name;
  const ScratchFolder folder{header_store.staging_folder()};
  const fs::path path = folder.path() / "header.pch";
  const NvrtcInput input{split.head + std::string{first_code}, compile.input.headers,
                         with_header_flag(split.flags, "--create-pch=" + path.native()),
                         compile.input.copies};
  Tracker tracker{compile.request, compile.roots, compile.tree};
  NvrtcProgram program{input.source, name, input.headers};
  ListedRun run = run_listed(program, input.flags).value_or(ListedRun{});
  drop_prefix_scan(run.listing);
  const std::optional<ListedFile> listed = read_listing(run.listing, false);
  if (!listed) {
    return {{}, std::string{no_listing}};
  }

  HeaderInfo info{KeyWriter{"file"}.add(path.native()).add(split.key.hex()).digest(),
                  stamp_of(path).value_or(Stamp{}).size,
                  IdentifierSet::of_headers(*listed),
                  tracker.record_prefix(input, *listed),
                  run.log.substr(0, find_notice(run.log, name, "creating")),
                  preprocessed_text(*listed)};
  std::string why_not = why_not_usable(run, *listed, tracker, split, info, name);
  if (why_not.empty() && (info.size == 0 || info.size > max_size)) {
    why_not = fmt::format("they take {} MiB, and the limit is {}", info.size >> 20, max_size >> 20);
  }
  if (why_not.empty()) {
    header_store.put(info.file_name, path, max_size);
  }
  return {std::move(info), std::move(why_not)};
}

// NVRTC itself never notices that a header has changed.
bool PrecompiledHeader::is_valid_for(const PrecompileRequest& compile) const {
  const auto is_mentioned = [&](const std::string& macro) { return info.identifiers.has(macro); };
  return file && std::ranges::none_of(split.moved, is_mentioned) &&
         info.record.holds(compile.input.headers, compile.roots);
}

NvrtcInput PrecompiledHeader::input(const NvrtcInput& plain) const {
  return {split.head + split.body, plain.headers,
          with_header_flag(split.flags, "--use-pch=" + file->path()), plain.copies};
}

bool PrecompiledHeader::make_plain(ListedRun& run, const std::string& name) const {
  if (find_notice(run.log, name, "using") != 0 || !drop_prefix_scan(run.listing)) {
    return false;
  }
  run.log.erase(0, run.log.find('\n', name.size()) + 1);
  if (const std::size_t at = run.log.find(remark);
      at != std::string::npos && contains(info.log, remark)) {
    run.log.erase(at, run.log.find('\n', at) + 2 - at);
  }
  const bool is_as_plain = !reveals_moved_macro(run.log);
  run.log.insert(0, info.log);
  return is_as_plain;
}

}  // namespace kiln::detail
