#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/source/host_code.hpp"
#include "compile/source/stand_ins.hpp"
#include "compile/source/vocabulary.hpp"

namespace kiln::detail {

/// Chooses what one program is given in place of the host's compiler and library: a prelude with
/// what nvcc declares unasked, and the stand-ins for headers. Each method that changes the choice
/// tells whether it did.
class StandInSelection {
 public:
  explicit StandInSelection(const Vocabulary& vocabulary) : vocabulary_{vocabulary} {}

  std::string prelude() const;
  /// Adds the stand-ins, but for names that `headers` has already.
  void add_stand_ins(Headers& headers) const;
  bool needs_int128() const;
  /// The supplied macros that the program's conditions test.
  std::vector<std::string> tested_macros() const;

  /// Leaves costly headers empty from now on, until device code proves to need them.
  void defer_costly_headers() { is_deferring_ = true; }
  /// Fills the deferred headers that declare a name which one of these tokens of `text` may mean.
  bool enable_for(const ExpandedText& text, const std::vector<std::size_t>& tokens);
  bool enable_all();

  /// Supplies what `errors` say is missing, if nvcc would have it.
  bool add_missing(const std::vector<Diagnostic>& errors);
  /// Removes from the prelude the names that a line of the program declares itself.
  bool withdraw_declared(std::string_view line);

 private:
  bool is_enabled(const StandIn& header) const;
  bool is_in_prelude(const StandIn& header) const;
  bool is_mentioned(const StandIn& header) const;
  bool includes_cpp_header() const;
  Headers deferred_headers() const;
  std::string platform_macros() const;

  const Vocabulary& vocabulary_;
  bool is_deferring_ = false;
  bool enables_all_ = false;
  std::set<std::string_view> enabled_;  ///< Stand-ins by their names, and "cub".
  std::set<std::string_view> missing_;  ///< Stand-ins that errors have asked for.
  Vocabulary::Names withdrawn_;
  /// Withdrawn macros that the program also uses before it declares them, as CUTLASS does FP_NAN.
  Vocabulary::Names kept_as_constants_;
};

}  // namespace kiln::detail
