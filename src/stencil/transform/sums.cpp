#include "stencil/transform/sums.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "stencil/ir/interpreter.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// Whether `value` only adds its varying operands, or scales one.
bool is_linear(const ir::Program& program, const ir::Value& value) {
  switch (value.op) {
    case Op::add:
    case Op::subtract:
    case Op::negate: return value.varies;
    case Op::multiply:
      return program[value.operands[0]].varies != program[value.operands[1]].varies;
    default: return false;
  }
}

double to_float(double number) { return static_cast<float>(number); }

/// Six weights of a sixth would add up to more than one, and every step would gain by that much.
void round_keeping_sum(std::vector<double>& weights) {
  double lost = 0;
  for (double& weight : weights) {
    lost += weight - to_float(weight);
    weight = to_float(weight);
  }
  // The least weight has the finest steps, but it must change by no more than rounding.
  double* least = nullptr;
  for (double& weight : weights) {
    if (std::abs(lost) < 0x1p-18 * std::abs(weight) &&
        (least == nullptr || std::abs(weight) < std::abs(*least))) {
      least = &weight;
    }
  }
  if (least != nullptr) {
    *least = to_float(*least + lost);
  }
}

}  // namespace

double count_operations(const ir::Program& program, const std::vector<Id>& values) {
  // Each linear value belongs to the sum of its users, if they all belong to one.
  constexpr Id none = SIZE_MAX;
  std::map<Id, Id> sum_of;
  std::map<Id, std::set<Id>> terms;
  double count = 0;
  for (const Id id : std::views::reverse(values)) {
    const ir::Value& value = program[id];
    const auto found = sum_of.find(id);
    const Id users = found != sum_of.end() ? found->second : none;
    const bool is_scaled = value.op == Op::multiply || value.op == Op::negate;
    const Id own = !is_linear(program, value) ? none : users != none ? users : id;
    if (own != none && own == users) {
      terms[own].erase(id);
    }
    for (const Id operand : value.operands) {
      if (const auto [other, fresh] = sum_of.emplace(operand, own); other->second != own) {
        other->second = none;
      }
      if (own != none && (program[operand].varies || !is_scaled)) {
        terms[own].insert(program[operand].varies ? operand : none);
      }
    }
    // A product that is added costs nothing more.
    const bool is_fused = value.op == Op::multiply && users != none;
    count += own == none && value.varies && !is_fused ? ir::operation(value.op).cost : 0;
  }
  for (const auto& [sum, own] : terms) {
    count += static_cast<double>(own.size() == 2 ? 1 : own.size());
  }
  return std::max(count, 1.0);
}

std::optional<WeightedSum> WeightedSum::of(const ir::Program& program, Id root, Id array) {
  WeightedSum sum;
  sum.values_ = needed_by(
      program, {root}, [&](Id id) { return program[id].is_array() || program[id].op == Op::read; });
  std::set<Id> used;
  for (const Id id : sum.values_) {
    const ir::Value& value = program[id];
    if (id == array || (value.op == Op::read && value.operands[0] == array)) {
      sum.terms_.push_back(id);
      sum.offsets_.push_back(value.offset);
      continue;
    }
    const auto varies = [&](Id operand) { return program[operand].varies; };
    const bool has_constant_term =
        value.op != Op::multiply && !std::ranges::all_of(value.operands, varies);
    if (value.op == Op::extent || value.op == Op::step || value.op == Op::series ||
        (value.varies && (!is_linear(program, value) || has_constant_term))) {
      return std::nullopt;
    }
    sum.has_host_weights_ &= value.op != Op::scalar || !program.scalars[value.slot].element;
    sum.uses_scalars_ |= value.op == Op::scalar;
    for (const Id operand : value.operands) {
      sum.repeats_a_term_ |= varies(operand) && !used.insert(operand).second;
    }
  }
  return sum.terms_.empty() ? std::nullopt : std::optional{sum};
}

std::vector<double> WeightedSum::weights(const ir::Program& program,
                                         const std::vector<double>& scalars) const {
  std::map<Id, ir::Number> numbers;
  for (const Id id : values_) {
    if (const ir::Value& value = program[id]; !value.varies) {
      std::vector<ir::Number> operands(value.operands.size());
      std::ranges::transform(value.operands, operands.begin(),
                             [&](Id operand) { return numbers[operand]; });
      // Left unrounded, so that a sum that is divided keeps its total.
      const bool is_reciprocal = value.op == Op::divide && operands[0] == 1;
      numbers[id] = value.op == Op::scalar ? scalars[value.slot]
                    : is_reciprocal        ? 1 / operands[1]
                                           : apply(program, value, operands);
    }
  }
  // Each value hands its own weight on to its operands.
  std::map<Id, double> weight_of{{values_.back(), 1}};
  for (const Id id : std::views::reverse(values_)) {
    const ir::Value& value = program[id];
    for (std::size_t place = 0;
         value.varies && value.op != Op::read && !value.is_array() && place < value.operands.size();
         ++place) {
      const auto other =
          static_cast<double>(numbers[value.operands[value.operands.size() - 1 - place]]);
      const bool is_negated = value.op == Op::negate || (value.op == Op::subtract && place == 1);
      const double own = weight_of[id];
      weight_of[value.operands[place]] += value.op == Op::multiply ? own * other
                                          : is_negated             ? -own
                                                                   : own;
    }
  }
  std::vector<double> weights(terms_.size());
  std::ranges::transform(terms_, weights.begin(), [&](Id term) { return weight_of[term]; });
  if (!program.is_double) {
    round_keeping_sum(weights);
  }
  return weights;
}

bool WeightedSum::can_be_reordered(const ir::Program& program) const {
  if (uses_scalars_) {
    return has_host_weights_ && (program.is_double || !repeats_a_term_);
  }
  std::vector<double> sizes = weights(program, {});
  std::ranges::transform(sizes, sizes.begin(), [](double weight) { return std::abs(weight); });
  if (!std::ranges::all_of(sizes, [](double size) { return std::isfinite(size); })) {
    return false;
  }
  std::erase(sizes, 0.0);
  constexpr double max_ratio = 32;
  return program.is_double || !repeats_a_term_ ||
         (!sizes.empty() && std::ranges::max(sizes) <= max_ratio * std::ranges::min(sizes));
}

}  // namespace kiln::detail
