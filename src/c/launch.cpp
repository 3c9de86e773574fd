#include "kiln/launch.hpp"

#include <algorithm>
#include <array>
#include <forward_list>
#include <vector>

#include "c/abi.hpp"

namespace kiln::c {
namespace {

using detail::Argument;
using Form = Argument::Form;

/// The type of each `kiln_element`. It is never destroyed, so that an `atexit` handler can still
/// launch.
const auto& element_types = *new std::array<Type, KILN_FLOAT64 + 1>{type_of<void>(),
                                                                    type_of<bool>(),
                                                                    type_of<std::int8_t>(),
                                                                    type_of<std::int16_t>(),
                                                                    type_of<std::int32_t>(),
                                                                    type_of<std::int64_t>(),
                                                                    type_of<std::uint8_t>(),
                                                                    type_of<std::uint16_t>(),
                                                                    type_of<std::uint32_t>(),
                                                                    type_of<std::uint64_t>(),
                                                                    Type{TypeKind::floating, 2},
                                                                    Type{TypeKind::bfloat, 2},
                                                                    type_of<float>(),
                                                                    type_of<double>()};

[[noreturn, gnu::cold]] void refuse_argument(std::size_t index, const char* why_not) {
  refuse("argument", std::to_string(index + 1) + " " + why_not);
}

/// Erases the types of a launch's arguments, as the C++ template does.
class ArgumentReader {
 public:
  /// Fills `argument` in place, as a copy would cost more than all the rest.
  [[gnu::always_inline]] void read(const kiln_argument& given, std::size_t index,
                                   Argument& argument) {
    struct Reading {
      Form form;
      kiln_element element;  ///< An array brings its own.
    };
    static constexpr std::array<Reading, KILN_ARGUMENT_CONST_ARRAY> by_kind{
        {{Form::signed_integer, KILN_INT64},
         {Form::unsigned_integer, KILN_UINT64},
         {Form::floating, KILN_FLOAT64},
         {Form::pointer, KILN_ANY},
         {Form::const_pointer, KILN_ANY}}};
    ::new (&argument) Argument;
    argument.value.signed_integer = given.value.as_int;
    const std::size_t kind = static_cast<std::uint32_t>(given.kind) - 1U;
    if (kind >= by_kind.size()) [[unlikely]] {
      argument.form = Form::object;
      argument.type = &type_of_struct(given, index);
      return;
    }
    const auto element = static_cast<std::uint32_t>(
        given.kind >= KILN_ARGUMENT_ARRAY ? given.element : by_kind[kind].element);
    if (element >= element_types.size()) [[unlikely]] {
      refuse_argument(index, "has an element that is none of KILN_FLOAT32 and its kin");
    }
    argument.form = by_kind[kind].form;
    argument.type = &element_types[element];
  }

 private:
  [[gnu::noinline]] const Type& type_of_struct(const kiln_argument& given, std::size_t index) {
    if (given.kind != KILN_ARGUMENT_STRUCT) {
      refuse_argument(index, "has no kind; fill it with kiln_int, kiln_array or their kin");
    }
    if (given.value.address == nullptr || given.size == 0) {
      refuse_argument(index, "is a struct with no bytes");
    }
    return structs_.emplace_front(Type{TypeKind::structure, given.size});
  }

  std::forward_list<Type> structs_;
};

Dim3 to_extents(const std::uint32_t (&given)[3], std::uint32_t least_x) {
  return {std::max(given[0], least_x), std::max(given[1], 1U), std::max(given[2], 1U)};
}

[[gnu::always_inline]] inline LaunchConfig to_config(const kiln_launch_config& given) {
  check_flags(given.flags, KILN_LAUNCH_COOPERATIVE | KILN_LAUNCH_DEPENDENT, "kiln_launch_config");
  return {to_extents(given.grid, 0),
          to_extents(given.block, 1),
          given.shared_memory,
          to_extents(given.cluster_blocks, 1),
          (given.flags & KILN_LAUNCH_COOPERATIVE) != 0,
          (given.flags & KILN_LAUNCH_DEPENDENT) != 0};
}

[[gnu::always_inline]] inline void launch_with(StreamRef stream, const LaunchConfig& config,
                                               const Kernel& kernel,
                                               std::span<const kiln_argument> given, Argument* room,
                                               void** addresses) {
  ArgumentReader reader;
  for (std::size_t index = 0; index < given.size(); ++index) {
    reader.read(given[index], index, room[index]);
  }
  detail::launch(stream, config, kernel, {room, given.size()}, addresses);
}

[[gnu::noinline]] void launch_with_many(StreamRef stream, const LaunchConfig& config,
                                        const Kernel& kernel,
                                        std::span<const kiln_argument> given) {
  std::vector<Argument> room(given.size());
  std::vector<void*> addresses(given.size());
  launch_with(stream, config, kernel, given, room.data(), addresses.data());
}

}  // namespace
}  // namespace kiln::c

[[gnu::flatten]] kiln_status kiln_launch(void* stream, const kiln_launch_config* config,
                                         const kiln_kernel* kernel, const kiln_argument* arguments,
                                         size_t count) {
  using namespace kiln;
  using namespace kiln::c;
  return guarded([&] {
    const StreamRef on{static_cast<CUstream_st*>(stream)};
    const LaunchConfig shape =
        to_config(read_sized(required(config, "the config"), "kiln_launch_config"));
    const Kernel& launched = required(kernel, "the kernel")->value;
    const auto given = required(arguments, count, "arguments");
    if (constexpr std::size_t on_stack = 16; count <= on_stack) [[likely]] {
      detail::ArgumentRoom<on_stack> room;
      std::array<void*, on_stack> addresses;
      launch_with(on, shape, launched, given, room.arguments.data(), addresses.data());
    } else {
      launch_with_many(on, shape, launched, given);
    }
  });
}
