#pragma once

#include "python/stencil_options.hpp"

namespace kiln::bindings {

/// Those in a mapping, and those that are keywords.
std::array<nb::dict, 2> by_name(const nb::args& mapping, const nb::kwargs& named);

/// A call's arguments, and the arrays among them.
class StencilArguments {
 public:
  /// With `work`, that uses the arrays too, so that they need not be read again.
  StencilArguments(const Configured& of, const std::array<nb::dict, 2>& given,
                   Work* work = nullptr);

  KeptArrays kept;
  std::vector<std::pair<std::string, Bound::Field>> fields;
  std::vector<StencilArgument> values;

 private:
  void read_all(const nb::dict& all);
  void read(const std::string& name, nb::handle value);

  const Configured& of_;
  Work* work_;
  nb::list objects_;
  /// One for all, as each release takes the GIL.
  std::shared_ptr<void> holder_ = share_object(objects_);
};

}  // namespace kiln::bindings
