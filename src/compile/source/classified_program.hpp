#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/source/outline.hpp"

namespace kiln::detail {

/// What a declaration is to a compiler that takes only device code.
enum class Role : std::uint8_t {
  device,             ///< It runs or lives on the device.
  neutral,            ///< A type, a data member, a constant or an assertion.
  constant_function,  ///< A `constexpr` host function, whose body may give device code a value.
  deducing_function,  ///< A host function whose body gives its type.
  host_function,      ///< Any other host function, whose body cannot matter.
  host_variable,
  host_definition,  ///< It only defines or instantiates host code that has been declared before.
};

/// A preprocessed program: its tokens, its declarations, and the role of each.
struct ClassifiedProgram {
  /// With `defaults_to_device`, as under NVRTC's -default-device, device code may use whatever is
  /// not marked `__host__`.
  explicit ClassifiedProgram(std::string_view expanded, bool defaults_to_device = false);

  /// The name of the function, or of the first variable, that `declaration` declares.
  std::string_view name_of(const Declaration& declaration) const;
  /// All the names by which code could refer to it.
  std::vector<std::string_view> names_of(const Declaration& declaration) const;
  /// The last qualifier of its name, or else the class that it is in.
  std::string_view owner_of(const Declaration& declaration) const;
  Origin origin_of(const Declaration& declaration) const {
    return text.origin_of(declaration.begin);
  }
  bool is_const(const Declaration& declaration) const;
  /// Whether code uses it without naming it: a constructor, an operator or a virtual function.
  bool is_used_unnamed(const Declaration& declaration) const;

  /// Visits a declaration's tokens, but for those of its members.
  template <class Visit>
  void for_each_own_token(std::size_t index, Visit visit) const {
    std::size_t at = outline[index].begin;
    for_each_member(index, [&](std::size_t member) {
      for (; at < outline[member].begin; ++at) {
        visit(at);
      }
      at = outline[member].end;
    });
    for (; at < outline[index].end; ++at) {
      visit(at);
    }
  }

  template <class Visit>
  void for_each_member(std::size_t index, Visit visit) const {
    for (std::size_t member = index + 1; member < outline[index].after_members;
         member = outline[member].after_members) {
      visit(member);
    }
  }

  ExpandedText text;
  Outline outline;
  std::vector<Role> roles;
  std::set<std::string_view> kernel_names;
};

}  // namespace kiln::detail
