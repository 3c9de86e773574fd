#include "planner/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <fstream>
#include <numeric>
#include <regex>
#include <sstream>

namespace kiln::planner {
namespace {

using detail::CostModel;
using detail::PlanStudy;
using detail::Weights;
using Vector = std::vector<double>;
/// Returns the residuals of a model, whose sum of squares the fit minimises.
using Errors = std::function<Vector(const Weights&)>;

/// The penalty for moving a weight by a factor of e, so that weights of which the timings say
/// little stay put.
constexpr double regularisation = 0.05;
constexpr int max_iterations = 25;
/// Only the order of a problem's plans matters, so most of an error that they share is forgiven.
constexpr double common_error_discount = 0.7;
/// What an error counts for in a plan with no passes, of which each problem has only one or two.
constexpr double no_pass_factor = 2;

/// The temperature of the softmin in `expected_loss`. Plans whose estimates are this near, as a
/// share, are about as likely to be chosen.
constexpr double temperature = 0.015;

double dot(const Vector& left, const Vector& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// A robust residual: beyond `usual`, its square grows only linearly, so that no outlier decides.
double robust(double error, double usual) {
  return error / std::pow(1 + std::pow(error / usual, 2), 0.25);
}

double rounded(double weight) { return std::stod(fmt::format("{:.3g}", weight)); }

/// The logarithm of how much slower than the best plan the choice is to be expected, where
/// `estimates` are logarithms too. Unlike the loss by the choice itself, it changes smoothly.
double expected_loss(const TimedProblem& timed, const Vector& estimates) {
  const double least = std::ranges::min(estimates);
  double loss = 0;
  double chances = 0;
  for (std::size_t at = 0; at < estimates.size(); ++at) {
    const double chance = std::exp((least - estimates[at]) / temperature);
    loss += chance * std::log(timed.timings[at].seconds / timed.best());
    chances += chance;
  }
  return loss / chances;
}

/// Solves a positive definite system by elimination.
Vector solve(std::vector<Vector> matrix, Vector side) {
  for (std::size_t pivot = 0; pivot < side.size(); ++pivot) {
    for (std::size_t row = 0; row < side.size(); ++row) {
      const double factor = row == pivot ? 0 : matrix[row][pivot] / matrix[pivot][pivot];
      std::ranges::transform(matrix[row], matrix[pivot], matrix[row].begin(),
                             [&](double own, double other) { return own - (factor * other); });
      side[row] -= factor * side[pivot];
    }
  }
  for (std::size_t row = 0; row < side.size(); ++row) {
    side[row] /= matrix[row][row];
  }
  return side;
}

/// Levenberg and Marquardt's method, on the logarithms of some weights so that they stay positive.
Weights minimise(const Errors& errors, const Weights& start,
                 const std::vector<double Weights::*>& free) {
  const auto moved = [&](const Vector& logs) {
    Weights weights = start;
    for (std::size_t place = 0; place < free.size(); ++place) {
      weights.*free[place] *= std::exp(logs[place]);
    }
    return weights;
  };
  const auto all_errors = [&](const Vector& logs) {
    Vector all = errors(moved(logs));
    std::ranges::transform(logs, std::back_inserter(all),
                           [](double each) { return std::sqrt(regularisation) * each; });
    return all;
  };
  constexpr double difference_step = 0.02;
  Vector logs(free.size());
  Vector now = all_errors(logs);
  double damping = 1;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    std::vector<Vector> jacobian;
    for (Vector perturbed = logs; jacobian.size() < free.size(); perturbed = logs) {
      perturbed[jacobian.size()] += difference_step;
      Vector& column = jacobian.emplace_back(all_errors(perturbed));
      std::ranges::transform(column, now, column.begin(),
                             [](double to, double from) { return (to - from) / difference_step; });
    }
    for (bool is_better = false; !is_better && damping < 1e6;) {
      std::vector<Vector> matrix(free.size(), Vector(free.size()));
      Vector side(free.size());
      for (std::size_t row = 0; row < free.size(); ++row) {
        std::ranges::transform(jacobian, matrix[row].begin(),
                               [&](const Vector& other) { return dot(jacobian[row], other); });
        matrix[row][row] += damping;
        side[row] = dot(jacobian[row], now);
      }
      Vector next = solve(matrix, side);
      std::ranges::transform(logs, next, next.begin(), std::minus{});
      const Vector then = all_errors(next);
      is_better = dot(then, then) < dot(now, now);
      logs = is_better ? next : logs;
      now = is_better ? then : now;
      damping *= is_better ? 0.3 : 4;
    }
  }
  return moved(logs);
}

class Fitter {
 public:
  explicit Fitter(const Timings& timings) : timings_{timings} {
    for (const TimedProblem& timed : timings.problems) {
      const Instance instance{timed.problem};
      studies_.emplace_back(instance.step(), instance.feed());
    }
  }

  Vector register_errors(const Weights& weights) const {
    const CostModel model{timings_.hardware, weights};
    Vector errors;
    for (std::size_t place = 0; place < studies_.size(); ++place) {
      for (const auto& [plan, resources, seconds] : timings_.problems[place].timings) {
        if (resources) {
          const auto [wanted, limit] = studies_[place].registers(plan, model);
          const double used =
              resources->registers + (static_cast<double>(resources->local_memory) / 4);
          errors.push_back(robust(std::log(wanted / used), 0.15));
        }
      }
    }
    return errors;
  }

  /// A plan counts for less, the further both its time and its estimate are from the best.
  Vector time_errors(const Weights& weights) const {
    const CostModel model{timings_.hardware, weights};
    Vector errors;
    for (std::size_t place = 0; place < studies_.size(); ++place) {
      const TimedProblem& timed = timings_.problems[place];
      const double best = timed.best();
      Vector own;
      Vector shares;
      Vector estimates;
      for (const auto& [plan, resources, seconds] : timed.timings) {
        const double compiled = studies_[place].seconds(plan, model, resources).value_or(seconds);
        own.push_back(std::log(compiled / seconds));
        // To be chosen, a plan must lead both before and after it is compiled.
        const std::optional<double> guessed =
            resources ? studies_[place].uncompiled_seconds(plan, model) : compiled;
        estimates.push_back(std::log(std::max(compiled, guessed.value_or(2 * compiled))));
        shares.push_back(best / seconds);
      }
      errors.push_back(std::sqrt(timed.stake * (expected_loss(timed, estimates) + temperature)));
      const double shared =
          common_error_discount * dot(own, shares) / std::reduce(shares.begin(), shares.end());
      for (std::size_t at = 0; at < own.size(); ++at) {
        const double error = own[at] - shared;
        const double nearness = std::min(shares[at] * std::exp(std::max(-error, 0.0)), 1.0);
        errors.push_back(robust(error, 0.2) * std::pow(nearness, 1.5) *
                         (timed.timings[at].resources ? 1 : no_pass_factor));
      }
    }
    return errors;
  }

 private:
  const Timings& timings_;
  std::deque<PlanStudy> studies_;
};

std::vector<double Weights::*> weights_of(bool registers, const std::vector<std::string>& only) {
  std::vector<double Weights::*> members;
  for (const auto& [name, member] : detail::weight_names) {
    const auto begins = [&, &own = name](const std::string& start) {
      return own.starts_with(start);
    };
    if (name.ends_with("_registers") == registers &&
        (only.empty() || std::ranges::any_of(only, begins))) {
      members.push_back(member);
    }
  }
  return members;
}

}  // namespace

Weights fit(const Timings& timings, const Weights& start, const std::vector<std::string>& only) {
  const Fitter fitter{timings};
  const Weights with_registers =
      minimise(std::bind_front(&Fitter::register_errors, &fitter), start, weights_of(true, only));
  Weights weights = minimise(std::bind_front(&Fitter::time_errors, &fitter), with_registers,
                             weights_of(false, only));
  for (const auto& [name, member] : detail::weight_names) {
    weights.*member = rounded(weights.*member);
  }
  return weights;
}

void write_source(const Weights& weights, const std::filesystem::path& file) {
  std::ostringstream source;
  source << std::ifstream{file}.rdbuf();
  std::string text = source.str();
  for (const auto& [name, member] : detail::weight_names) {
    std::smatch found;
    if (!std::regex_search(text, found,
                           std::regex{fmt::format(R"(KILN_WEIGHT\({}, [^)]*\)( *))", name)})) {
      throw std::runtime_error{fmt::format("{} has no weight {}", file.native(), name)};
    }
    const std::string entry = fmt::format("KILN_WEIGHT({}, {:g})", name, rounded(weights.*member));
    text = fmt::format("{}{:<{}}{}", found.prefix().str(), entry, found.length(1) > 0 ? 44 : 0,
                       found.suffix().str());
  }
  if (!(std::ofstream{file} << text << std::flush)) {
    throw std::runtime_error{file.native() + " cannot be written"};
  }
}

}  // namespace kiln::planner
