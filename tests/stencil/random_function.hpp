#pragma once

#include "stencil/host_function.hpp"
#include "stencil/scheme_writer.hpp"

namespace kiln::test {

/// A random scheme with stages, functions and rules of all kinds, on random arrays. Now and then
/// its grid is smaller than its reach, so that a rule applies more than once.
inline HostFunction random_scheme(unsigned seed, const Type& real) {  // NOLINT(misc-no-recursion)
  std::mt19937 random{seed};
  const std::size_t rank = 1 + (seed % 3);
  SchemeWriter writer{random, rank, rank == 3 ? 1 : 2};
  HostFunction function{writer.write(), {}, {.axes = random_rules(random, rank)}};
  std::vector<std::string> names = writer.temporaries;
  names.insert(names.end(), {"a", "u", "k", "next"});
  for (std::size_t count = random() % 3; count > 0; --count) {
    function.options.boundaries[names[random() % names.size()]] = random_rules(random, rank);
  }
  const detail::Margins margins = detail::ghost_margins(function.program());
  for (std::size_t axis = 0; axis < rank; ++axis) {
    function.grid.push_back(margins.low.at(axis) + margins.high.at(axis) + 1 +
                            static_cast<std::int64_t>(random() % (rank == 3 ? 4 : 9)));
  }
  if (Box box = function.box(); seed % 4 == 0 && box.end[0] - box.begin[0] > 2) {
    ++box.begin[0];
    function.loop.box = box;
  }
  try {
    const detail::ir::Program program = function.program();
    detail::check_reads(program, {function.box(), function.grid,
                                  std::vector<Extents>(program.fields.size(), function.grid)});
  } catch (const StencilError&) {  // One side wraps round to where the other has no neighbours.
    return random_scheme(seed + 10'000, real);
  }
  Shape shape = function.grid;
  shape.push_back(1);
  const auto any = [&] {
    return static_cast<float>(std::uniform_real_distribution{-1.0, 1.0}(random));
  };
  for (const char* name : {"a", "b", "u", "next", "k"}) {
    function.add(name, real, shape, any);
  }
  function.add("mask", type_of<std::uint8_t>(), shape, [&] { return random() % 2; });
  function.add("rate", type_of<double>(), {}, [] { return 0.75; });
  function.loop.by = {"a", "b", "u", "k", "rate"};
  function.loop.feed = {{"u", "next"}};
  return function;
}

}  // namespace kiln::test
