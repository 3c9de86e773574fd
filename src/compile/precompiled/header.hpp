#pragma once

#include "compile/listed_run.hpp"
#include "compile/precompiled/precompiled_header_store.hpp"
#include "compile/precompiled/prefix.hpp"
#include "compile/tracking/prefix_record.hpp"

// Makes a precompiled header, and applies one to a compile. precompiler.hpp decides when.
namespace kiln::detail {

/// What was learnt while a header was precompiled. A compile that uses the header does not read
/// those files again, and takes this in their place.
struct HeaderInfo {
  Digest file_name;  ///< Its name in the store. No two files ever have the same.
  std::uint64_t size = 0;
  IdentifierSet identifiers;
  PrefixRecord record;
  std::string log;       ///< The headers' warnings.
  std::string own_code;  ///< The program's own headers, preprocessed.

  void write(ByteWriter& writer) const;
  static HeaderInfo read(ByteReader& reader);
};

/// The compile that a precompiled header is for.
struct PrecompileRequest {
  const CompileRequest& request;
  const Roots& roots;
  const SourceTree& tree;
  const NvrtcInput& input;
};

/// Whether the system's limits allow making or using a precompiled header. It warns the first time
/// that they do not.
bool has_room_to_precompile();

/// Whether NVRTC can precompile headers. The first call sets its heap up for that.
bool prepare_nvrtc_to_precompile();

/// Makes NVRTC map its heap for precompiled headers now, so that all forked children have it at the
/// same address.
void pin_precompiled_heap(const fs::path& staging_folder);

struct PrecompileResult {
  HeaderInfo info;      ///< Unless `why_not` is empty, only its identifiers are valid.
  std::string why_not;  ///< Why the header was not stored.
};

/// Precompiles `split.head`, and stores the file if a compile with it would equal a plain one.
PrecompileResult precompile(const PrecompileRequest& compile, const Split& split,
                            PrecompiledHeaderStore& header_store, std::uint64_t max_size);

/// A precompiled header, ready for one program.
struct PrecompiledHeader {
  Split split;
  HeaderInfo info;
  PrecompiledHeaderStore::File file;

  /// Whether the headers are unchanged, and mention none of the macros that were moved.
  bool is_valid_for(const PrecompileRequest& compile) const;
  /// What NVRTC is given in place of `plain`.
  NvrtcInput input(const NvrtcInput& plain) const;
  /// Edits the log and listing of a run with this header into those of a plain compile. False if
  /// NVRTC did not use the header, or if a warning shows that a macro was moved.
  bool make_plain(ListedRun& run, const std::string& name) const;
};

}  // namespace kiln::detail
