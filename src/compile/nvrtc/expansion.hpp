#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compile/signatures/answers.hpp"
#include "compile/source/conditions.hpp"
#include "compile/source/host_uses.hpp"
#include "compile/source/source_adapter.hpp"

namespace kiln::detail {

/// A program after NVRTC's preprocessor, from which the input of a later run is made, with or
/// without its host code.
class Expansion {
 public:
  /// `text` was made from `input`, followed by the lines of the request's name expressions.
  Expansion(const CompileRequest& request, const Vocabulary& vocabulary, NvrtcInput input,
            std::string text, Divergences divergences);

  const NvrtcInput& made_from() const { return input_; }
  HostCode& host_code() { return *host_code_; }
  const HostCode& host_code() const { return *host_code_; }
  const HostUses& host_uses() const { return host_uses_; }
  const Divergences& divergences() const { return divergences_; }
  /// The kernels of the program's own files.
  Declarations kernels() const;

  NvrtcInput without_host_code() const;
  /// The whole program, with host code taken for device code. It is only fit to be checked.
  NvrtcInput with_host_code() const;

 private:
  NvrtcInput input_for(const std::string& text) const;

  const CompileRequest& request_;
  const Vocabulary& vocabulary_;
  NvrtcInput input_;
  Divergences divergences_;
  std::unique_ptr<HostCode> host_code_;
  HostUses host_uses_;
};

}  // namespace kiln::detail
