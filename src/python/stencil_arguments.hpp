#pragma once

#include "python/stencil_options.hpp"

namespace kiln::bindings {

/// A stencil call's arguments as two dictionaries: a copy of the optional mapping, and the
/// keywords.
std::array<nb::dict, 2> by_name(const nb::args& mapping, const nb::kwargs& named);

/// Reads the arguments of a stencil call, and keeps the arrays among them.
class StencilArguments {
 public:
  /// If `work` is given, the arrays are added to it too, so that they need not be read again.
  StencilArguments(const ConfiguredStencil& configured, const std::array<nb::dict, 2>& given,
                   StreamWork* work = nullptr);

  KeptArrays kept;
  NamedFields fields;
  std::vector<StencilArgument> values;

 private:
  void read_all(const nb::dict& all);
  void read(const std::string& name, nb::handle value);

  const ConfiguredStencil& configured_;
  StreamWork* work_;
  nb::list objects_;
  /// One shared reference for all the arrays, as each release takes the GIL.
  std::shared_ptr<void> holder_ = share_object(objects_);
};

}  // namespace kiln::bindings
