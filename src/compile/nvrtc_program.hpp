#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/program.hpp"
#include "toolkit/nvrtc.hpp"

namespace kiln::detail {

/// Owns an `nvrtcProgram`.
class NvrtcProgram {
 public:
  NvrtcProgram(const std::string& source, const std::string& name, const Headers& headers);
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;
  ~NvrtcProgram();

  void add_name_expression(const std::string& expression);
  /// False if the source or the flags were refused.
  bool compile(const std::vector<std::string>& flags);

  std::string log() const;
  std::string code(CodeType type) const;
  std::string lowered_name(const std::string& expression) const;
  nvrtcProgram get() const { return program_; }

 private:
  nvrtcProgram program_ = nullptr;
};

}  // namespace kiln::detail
