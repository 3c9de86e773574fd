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

/// Probes find the types of kernels' parameters during the compile itself. Each is some source that
/// follows the program's, and name expressions whose lowered names spell the types.
/// kernels/probe.cuh has the templates that they use.
class Probes {
 public:
  /// Adds a probe for each of `kernels` that is no template, and has none yet.
  void add(std::span<const KernelDeclaration> kernels);
  /// Adds a probe for the kernel that a name expression names.
  void add(const std::string& expression);

  /// After a failed compile, removes the probes that `log` blames. False if it blames none.
  bool drop_blamed(std::string_view log);

  std::size_t size() const { return probes_.size(); }

  /// The text to follow the program's own.
  std::string source() const;
  std::vector<std::string> name_expressions() const;
  /// The name and signature of each probed kernel that proved to exist.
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
