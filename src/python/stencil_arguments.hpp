#pragma once

#include "python/stencil_options.hpp"

namespace kiln::bindings {

/// A call's arguments, and the arrays among them.
class StencilArguments {
 public:
  StencilArguments(const Configured& of, const nb::args& mapping, const nb::kwargs& named);

  KeptArrays kept;
  std::vector<std::pair<std::string, Bound::Field>> fields;
  std::vector<StencilArgument> values;

 private:
  void read_all(const nb::dict& all);
  void read(const std::string& name, nb::handle value);

  const Configured& of_;
  nb::list objects_;
  /// One for all, as each release takes the GIL.
  std::shared_ptr<void> holder_ = share_object(objects_);
};

}  // namespace kiln::bindings
