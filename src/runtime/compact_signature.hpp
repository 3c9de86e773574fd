#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "kiln/signature.hpp"
#include "runtime/argument_forms.hpp"

namespace kiln::detail {

/// A signature packed into a cache line or two, for the fast path of a launch. It binds numbers,
/// arrays of exactly the right element type, and bare addresses. The driver's own launch evicts
/// most of the CPU's cache, so each line touched counts.
class CompactSignature {
 public:
  explicit CompactSignature(const Signature& signature) : count_{signature.parameters.size()} {
    for (std::size_t index = 0; index < std::min(count_, max_count); ++index) {
      const Parameter& parameter = signature.parameters[index];
      const bool is_pointer = parameter.type.kind == TypeKind::pointer;
      const Type& number = is_pointer ? parameter.pointee : parameter.type;
      const bool is_plain = number.kind < TypeKind::structure && number.size <= 8;
      slots_[index] = {is_plain ? number.kind : TypeKind::unknown,
                       static_cast<std::uint8_t>(number.size), is_pointer, parameter.read_only};
    }
  }

  std::size_t count() const { return count_; }

  /// Binds the leading arguments that need only the fast path, as `bind_arguments` would. Returns
  /// how many it bound.
  [[gnu::always_inline]] std::size_t bind(std::span<Argument> arguments, void** addresses) const {
    const std::size_t count = arguments.size() == count_ ? std::min(count_, max_count) : 0;
    std::size_t index = 0;
    for (; index < count && try_bind(arguments[index], slots_[index]); ++index) {
      addresses[index] = &arguments[index].value;
    }
    return index;
  }

 private:
  struct Slot {
    TypeKind kind;  ///< Of the number, or of what it points to.
    std::uint8_t size;
    bool is_pointer;
    bool read_only;
  };

  [[gnu::always_inline]] static bool try_bind(Argument& argument, Slot slot) {
    using enum Argument::Form;
    if (slot.is_pointer) {
      return (argument.form == pointer || (argument.form == const_pointer && slot.read_only)) &&
             is_exact_pointer(argument, slot);
    }
    if (argument.form == floating && slot.kind == TypeKind::floating &&
        slot.size == sizeof(float)) {
      const auto value = static_cast<float>(argument.value.floating);
      std::memcpy(static_cast<void*>(argument.value.bytes), &value, sizeof value);
      return true;
    }
    if (argument.form == floating) {
      return slot.kind == TypeKind::floating && slot.size == sizeof(double);
    }
    return is_integer(argument) && slot.kind >= TypeKind::boolean &&
           slot.kind <= TypeKind::unsigned_integer &&
           is_within(argument, range_of(slot.kind, slot.size));
  }

  [[gnu::always_inline]] static bool is_exact_pointer(const Argument& argument, Slot slot) {
    const Type& given = *argument.type;
    if (given.kind == TypeKind::none) {
      return is_bare_address(argument);
    }
    const auto address = std::bit_cast<std::uintptr_t>(argument.value.address);
    return address != 0 && (slot.kind == TypeKind::none ||
                            (slot.kind > TypeKind::none && given.kind == slot.kind &&
                             given.size == slot.size && (address & (slot.size - 1U)) == 0));
  }

  static constexpr std::size_t max_count = 30;

  std::size_t count_;
  std::array<Slot, max_count> slots_{};
};

}  // namespace kiln::detail
