#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/reachability.hpp"
#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// Text that marks NVRTC's warning at each use of a host variable.
inline constexpr std::string_view host_variable_mark = "it is on the host";
/// A host function that keeps its body calls an undefined one, named by this and its own name.
inline constexpr std::string_view host_call_prefix = "__on_host_";

/// Sets aside the host code of a preprocessed program, which NVRTC refuses. It takes only what
/// cannot change device code:
///
///     int blocks(int n) { ... }       __device__ int blocks(int n);
///     static float gain = load();     extern __device__ float gain;
///     struct Timer { ... };           nothing, unless something that is left names it
///
/// The declarations stay so that names and overloads mean what they did. Code that really uses one
/// comes out with an undefined symbol, and is refused for that.
class HostCode {
 public:
  /// `name_expressions` count as device code. See `ClassifiedProgram` for `defaults_to_device`.
  HostCode(std::string expanded, std::vector<std::string> name_expressions,
           bool defaults_to_device);
  HostCode(const HostCode&) = delete;
  HostCode& operator=(const HostCode&) = delete;

  const ClassifiedProgram& program() const { return program_; }
  const Reachability& reach() const { return reach_; }
  const std::vector<std::string>& name_expressions() const { return name_expressions_; }

  /// Whether NVRTC would refuse the text as it is, or give device memory to a host's array.
  bool is_present() const;
  /// The text without host code.
  std::string device_text() const;
  /// The text with all its host code, for NVRTC to check as device code.
  std::string whole_text() const;

  /// Removes the initializer of each constant that one of `errors` lies in, which makes a host
  /// variable of it. False if there is none.
  bool drop_initializers(const std::vector<Diagnostic>& errors);
  /// Removes the initializers of arrays that have proved to be unused. `sizes` has their bytes, by
  /// their qualified names. False if there is none.
  bool drop_arrays(const std::map<std::string, std::size_t>& sizes);

  /// Respells the names that `errors` find ambiguous only because of the stand-ins.
  bool resolve_ambiguities(const std::vector<Diagnostic>& errors);

  /// The host functions that are still declared, without qualifiers.
  std::vector<std::string> functions() const;
  /// Whether device code on a line evaluates `name`, rather than only taking its size or type.
  bool evaluates(const Diagnostic& place, std::string_view name) const;
  /// The host variables that are still declared, as in "lib::gain".
  std::set<std::string> variables() const;

 private:
  bool is_variable(std::size_t index) const;
  bool can_lose_initializer(std::size_t index) const;
  void edit_function(std::size_t index, Edits& edits) const;
  void edit_variable(std::size_t index, Edits& edits) const;

  std::string expanded_;
  std::vector<std::string> name_expressions_;
  ClassifiedProgram program_;
  Reachability reach_;
  /// The names that are operands of `decltype`.
  std::set<std::string_view> in_decltype_;
  std::map<std::size_t, std::string_view> respelled_;  ///< By the last token of each name.
  /// Declarations whose initializers have been dropped, by index. The value is the size in bytes of
  /// an array whose initializer gave its length, and else 0.
  std::map<std::size_t, std::size_t> uninitialized_;
};

/// Whether text that has not been preprocessed seems to have host code. This guess only decides
/// what to try first.
bool seems_to_have_host_code(std::string_view text);

}  // namespace kiln::detail
