#pragma once

#include <map>
#include <string>
#include <vector>

#include "compile/nvcc/nvcc_session.hpp"
#include "compile/source/source_tree.hpp"

namespace kiln::detail {

/// Puts the text that a program holds in memory where the host's preprocessor finds it:
///
///     source.cu                 its standard input, read in the program's own folder
///     include/__kiln_held/3     the fourth header in memory, whatever its name
///     include/lib/real.cuh      leads to that, for includes that macros spell
class NvccInputs {
 public:
  NvccInputs(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
             const NvccSession& session);

  /// nvcc's own preprocessor command, completed to read all this.
  Command command(std::vector<std::string> arguments) const;

  /// Whether the preprocessor found `path` among these files.
  bool holds(const std::string& path) const { return path.starts_with(include_folder_); }
  /// The name of the header in memory that lies at `path`, if one does.
  const std::string* held_name(const std::string& path) const;

 private:
  std::string operand_for(const SourceFile& file) const;
  std::string text_of(const SourceFile& file) const;
  void write_headers() const;
  void write_source() const;

  const CompileRequest& request_;
  const Roots& roots_;
  const SourceTree& tree_;
  const NvccSession& session_;
  std::string include_folder_;
  std::map<std::string, std::string> held_;  ///< Each header's file, by the header's name.
};

/// The file name under which kernels/probe.cuh follows the source, to be expanded with it.
inline constexpr std::string_view probe_file = "__kiln_probe.cuh";

}  // namespace kiln::detail
