#pragma once

#include <kiln/kiln.hpp>
#include <map>

#include "fusion/expression.hpp"

namespace fusion {

/// Runs each expression as one kernel. CUB is compiled once, to LTO-IR, and each operator is only
/// linked into it.
class BackEnd {
 public:
  /// `options` gives the target and the cache.
  explicit BackEnd(kiln::ProgramOptions options = {}) : options_{std::move(options)} {}

  /// Compiles these side by side, so that their first use finds them in the cache. Needs no GPU.
  void warm_up(const std::vector<std::string>& expressions, const std::vector<Operator>& operators);

  Array evaluate(kiln::StreamRef stream, const Expression& expression);
  float reduce(kiln::StreamRef stream, const Expression& expression, const Operator& combine);

  /// The text of an expression with its operands named, as in "(x0[i] * x1)".
  static std::string spell(const Expression& expression);
  kiln::ObjectCode code_of(const std::string& expression) const;
  kiln::ObjectCode code_of(const Operator& combine) const;

 private:
  kiln::Program program(const std::string& file, std::vector<std::string> defines = {}) const;
  kiln::Program map_program(const std::string& expression) const;
  kiln::Linker linker(const kiln::ObjectCode& reduction, const kiln::ObjectCode& combine) const;
  template <class Make>
  const kiln::Kernel& kernel(const std::string& name, const std::string& text, Make make);

  kiln::ProgramOptions options_;
  std::map<std::pair<std::string, std::string>, kiln::Kernel> kernels_;
};

}  // namespace fusion
