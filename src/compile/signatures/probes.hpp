#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compile/nvrtc_program.hpp"
#include "compile/signatures/declaration.hpp"
#include "kiln/kernel_info.hpp"

namespace kiln::detail {

/// Reads the symbols of two templates, instantiated for `__kiln_types` and `__kiln_layout`.
Signature read_signature(std::string_view types, std::string_view layout);

/// Questions about kernels' parameter types, which ride along with the compile itself.
/// kernels/probe.cuh is their other half.
class Probes {
 public:
  /// Adds one for each of `kernels` that is no template, and has none yet.
  void add(std::span<const KernelDeclaration> kernels);
  /// Adds one for what a name expression names.
  void add(const std::string& expression);

  /// After a failed compile, removes those that `log` blames. False if it blames none.
  bool drop_blamed(std::string_view log);

  std::size_t size() const { return probes_.size(); }

  /// The text to follow the program's own.
  std::string source() const;
  std::vector<std::string> name_expressions() const;
  /// Each kernel that proved to exist.
  std::vector<KernelInfo> answers(const NvrtcProgram& compiled) const;

 private:
  struct Probe {
    std::string key;
    std::string source;
    std::string address;  ///< A name expression for the kernel.
  };

  bool is_new(const std::string& key);
  void add_enclosed(const KernelDeclaration& kernel, const std::string& address, bool guarded);

  std::vector<Probe> probes_;
  std::vector<std::string> asked_;
};

}  // namespace kiln::detail
