#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compile/source/source_adapter.hpp"
#include "compile/tracking/dependencies.hpp"

namespace kiln::detail {

/// The line that ends the precompiled part of a program.
inline constexpr std::string_view header_stop = "#pragma nv_hdrstop\n";

/// What the tracker learnt from the start of a program. A compile that takes that part from a
/// precompiled header does not list it again, and inherits this instead.
struct PrefixRecord {
  std::string dependencies;  ///< As `encode_dependencies` gives them.
  /// Each name that was included or tested, with the digest of the header in memory that had it.
  std::map<std::string, Digest> names;
  /// The digests of the files that the compiler read.
  std::set<Digest> entered;
  std::string definitions;  ///< Every `#define`, as later tests for a header may use any.
  std::set<Place> own_files;
  /// As `Tracker::self_naming_files`.
  std::set<std::string> self_naming;
  std::vector<IncludeEvent> include_events;

  /// Whether the same includes would read the same text now.
  bool holds(const Headers& headers, const Roots& roots) const;

  void write(ByteWriter& writer) const;
  static PrefixRecord read(ByteReader& reader);
};

/// Zero if `headers` has none of that name.
Digest digest_of_header(const Headers& headers, const std::string& name);

}  // namespace kiln::detail
