#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kiln/array_view.hpp"
#include "kiln/compile_service.hpp"
#include "kiln/event.hpp"
#include "kiln/launch.hpp"

namespace kiln {

/// One point of a search space: a value for each name.
struct KILN_API Variant {
  using Value = std::variant<std::int64_t, std::string>;

  /// Throws `ArgumentError` unless it has a number of that name.
  std::int64_t operator[](std::string_view name) const;
  /// A value of either kind, as it goes into the source.
  std::string text(std::string_view name) const;

  std::vector<std::pair<std::string, Value> > values{};

  bool operator==(const Variant&) const = default;
};

/// As in "TILE=4 block=256".
KILN_API std::string to_string(const Variant& variant);

/// The values to try for one name.
struct Choice {
  std::string name;
  std::vector<Variant::Value> values;
};

/// Every combination of its choices. The first value of each makes the variant that is tried first.
struct TuneSpace {
  std::vector<Choice> macros{};
  std::vector<Choice> template_arguments{};      ///< In the template's order.
  std::vector<Choice> launch{};                  ///< For the launch alone, such as a block's size.
  std::function<bool(const Variant&)> allows{};  ///< By default, all.
};

struct TuneOptions {
  /// Of the problem, in any unit. Sizes that round to the same power of two share a winner.
  std::uint64_t size = 0;
  /// No variant is started after this long, and the best so far wins.
  std::chrono::milliseconds budget = std::chrono::minutes{1};
  /// Called after a variant's first run, which has ended. False rules the variant out.
  std::function<bool()> check{};
  /// Arrays that a run changes. Each run finds them as they were, and so does the caller.
  std::vector<AnyArrayView> in_place{};
  /// Searches even if a winner is stored, and replaces that.
  bool retune = false;
  /// Where winners are stored. By default `KILN_TUNING_DIR`, and else "tuning" in the cache's
  /// default folder. No cache evicts or clears them.
  std::filesystem::path directory{};
  std::optional<CompileService> service{};  ///< By default one of its own.
};

/// What became of one variant.
struct Trial {
  Variant variant;
  std::optional<Milliseconds> time{};  ///< The median of its runs, unless it was skipped.
  std::string problem{};               ///< Why it was skipped.
};

struct Tuned {
  Variant variant;
  Kernel kernel;
  Milliseconds time;
  std::vector<Trial> trials{};  ///< The fastest first. Empty if the winner was stored.
};

/// Puts one run of a variant on the stream.
using VariantRun = std::function<void(StreamRef, const Kernel&, const Variant&)>;

/// Finds the fastest variant of `kernel` on the stream's device, or the one stored for this device,
/// source, space and size. It waits for the stream. Throws `Error` if no variant works.
KILN_API Tuned tune(StreamRef stream, const Program& program, const std::string& kernel,
                    const TuneSpace& space, const TuneOptions& options, const VariantRun& run);

namespace detail {

template <class T>
void note_in_place(TuneOptions& options, const PinnedBuffer<T>& buffer) {
  options.in_place.push_back(ArrayView<T>{buffer.data(), Extents{buffer.size()}});
}

template <class T>
void note_in_place([[maybe_unused]] TuneOptions& options, [[maybe_unused]] const T& argument) {
  if constexpr (DeviceRange<T>) {
    options.in_place.push_back(ArrayView{argument.data(), Extents{argument.size()}});
  } else if constexpr (std::is_base_of_v<AnyArrayView, T>) {
    options.in_place.push_back(argument);
  } else if constexpr (std::is_pointer_v<T>) {
    static_assert(std::is_const_v<std::remove_pointer_t<T> >,
                  "what a bare pointer leads to cannot be restored; pass a kiln::DeviceSpan");
  }
}

}  // namespace detail

/// The same, for one launch with the shape `config_of(variant)`. Unless `in_place` lists any, it
/// is each array among the arguments that is not const.
template <class ConfigOf, class... Arguments>
  requires std::is_invocable_r_v<LaunchConfig, const ConfigOf&, const Variant&>
Tuned tune(StreamRef stream, const Program& program, const std::string& kernel,
           const TuneSpace& space, TuneOptions options, const ConfigOf& config_of,
           const Arguments&... arguments) {
  if (options.in_place.empty()) {
    (detail::note_in_place(options, arguments), ...);
  }
  const auto run = [&](StreamRef on, const Kernel& candidate, const Variant& variant) {
    launch(on, config_of(variant), candidate, arguments...);
  };
  return tune(stream, program, kernel, space, options, VariantRun{run});
}

}  // namespace kiln

#endif
