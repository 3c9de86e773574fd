#pragma once

#include "compile/listed_run.hpp"
#include "compile/precompiled/prefix.hpp"
#include "compile/precompiled/shelf.hpp"
#include "compile/tracking/prefix_record.hpp"

namespace kiln::detail {

/// What a compile that uses a precompiled header would otherwise not learn.
struct HeaderInfo {
  Digest file_name;  ///< On the shelf. No two files ever have the same.
  std::uint64_t size = 0;
  Words words;
  PrefixRecord record;
  std::string log;       ///< The headers' warnings.
  std::string own_code;  ///< The program's own headers, preprocessed.

  void write(ByteWriter& writer) const;
  static HeaderInfo read(ByteReader& reader);
};

/// The compile that a precompiled header is for.
struct Occasion {
  const CompileRequest& request;
  const Roots& roots;
  const SourceTree& tree;
  const NvrtcInput& input;
};

/// Whether the system's limits allow making or using a precompiled header. The first no is a
/// warning.
bool has_room_to_precompile();

/// Whether NVRTC can precompile headers. The first call sets its heap up for that.
bool prepare_nvrtc_to_precompile();

/// Makes NVRTC take the address of that heap now, so that all children will share it.
void pin_precompiled_heap(const fs::path& workshop);

struct Precompilation {
  HeaderInfo info;      ///< Only its words, if there is a problem.
  std::string problem;  ///< Why it has not been put on the shelf.
};

Precompilation precompile(const Occasion& occasion, const Split& split, Shelf& shelf,
                          std::uint64_t max_size);

/// A precompiled header, ready for one program.
struct PrecompiledHeader {
  Split split;
  HeaderInfo info;
  Shelf::File file;

  /// Whether it stands for the program's includes as they are now.
  bool suits(const Occasion& occasion) const;
  /// What NVRTC is given in place of `plain`.
  NvrtcInput input(const NvrtcInput& plain) const;
  /// Gives `run` the log of a plain compile. False if NVRTC did not use the header, or if it said
  /// something that shows the move of a macro.
  bool complete(ListedRun& run, const std::string& name) const;
};

}  // namespace kiln::detail
