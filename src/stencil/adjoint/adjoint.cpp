#include "stencil/adjoint/adjoint.hpp"

#include <fmt/format.h>

#include "stencil/adjoint/activity.hpp"
#include "stencil/adjoint/transpose.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// One term of a gradient, `factor * base`, as text. The factor is the same in every cell. It is
/// kept apart so that all the reads of a weighted sum share one temporary for the base.
struct GradientTerm {
  std::string factor;
  std::string base;
  bool is_of_neighbour = false;
};

/// Where a value is used: at cells (the default), at the points of a set, or once a step. A value
/// that is the same in every cell can have several, each with a gradient of its own.
struct UseSite {
  std::optional<std::size_t> points{};
  bool is_single = false;

  auto operator<=>(const UseSite&) const = default;
};

/// A field that is written, with its component.
struct Target {
  std::string name;
  std::string component{};

  std::string at(const std::string& subscript) const { return name + subscript + component; }
  bool operator==(const Target&) const = default;
};

/// A reduction by `min=` or `max=` shares its seed among the terms that equal it. Two kernels may
/// round a term differently, so the terms are stored, and all comparisons are made on those.
struct MinMaxReduction {
  const ir::Reduction& reduction;

  std::string term(TextWriter& writer, std::size_t place) const {
    return writer.argument(fmt::format("term{}", place), reduction.name,
                           {AdjointArgument::Role::scratch}) +
           writer.offsets();
  }
  std::string value(TextWriter& writer) const {
    return writer.argument("extreme", reduction.name, {AdjointArgument::Role::number});
  }
  std::string ties(TextWriter& writer) const {
    return writer.argument("ties", reduction.name, {AdjointArgument::Role::number});
  }
  std::string is_tied(TextWriter& writer, std::size_t place) const {
    return fmt::format("{2} && ({0} == {1} || isnan({0}))", term(writer, place), value(writer),
                       writer.inside());
  }
};

/// Reverse-mode differentiation: goes through the values from the last to the first, and each
/// propagates its gradient to its operands.
class Differentiator {
  using Role = AdjointArgument::Role;

 public:
  Differentiator(const StepFunction& step, const std::set<std::string>& by)
      : step_{step}, activity_{find_activity(step, by)} {}

  std::vector<AdjointText> write(const std::set<std::string>& seeded) && {
    // A product with zero is zero, so cells that a step does not use may hold anything.
    writer_.add("times(a, b) = a == 0 || b == 0 ? 0 : a * b");
    seed_fields(seeded);
    seed_rows(seeded);
    seed_reductions(seeded);
    for (Id id = program_.values.size(); id-- > 0;) {
      propagate(id);
    }
    for (const Target& state : unwritten_states_) {
      assign(state, "=", "0");
    }
    if (!writes_) {
      return {};
    }
    std::vector<AdjointText> texts = find_extremes();
    texts.push_back(std::move(writer_).finish());
    return texts;
  }

 private:
  void add(Id id, const UseSite& site, GradientTerm term) {
    if (activity_.values[id]) {
      terms_[id][site].push_back(std::move(term));
    }
  }

  Target gradient_of(std::size_t field, int component) {
    return {writer_.argument("d", program_.fields[field].name, {Role::gradient, field}),
            writer_.component(field, component)};
  }

  /// Where the gradient by a field's values before the step goes.
  Target result_for(std::size_t field, int component) {
    return step_.states.contains(field) && step_.fed.contains(field)
               ? Target{writer_.argument("next", program_.fields[field].name,
                                         {Role::next_gradient, field}),
                        writer_.component(field, component)}
               : gradient_of(field, component);
  }

  void seed_fields(const std::set<std::string>& seeded) {
    for (const auto& [field, component, value] : program_.stores) {
      const std::string& name = program_.fields[field].name;
      if (step_.states.contains(field) && activity_.fields.contains(field)) {
        unwritten_states_.push_back(result_for(field, component));
        add(value, {}, {"1", capture(gradient_of(field, component))});
      } else if (!step_.states.contains(field) && seeded.contains(name) &&
                 activity_.values[value]) {
        add(value, {},
            {"1", writer_.share(writer_.argument("seed", name, {Role::field_seed, field}) +
                                writer_.offsets() + writer_.component(field, component))});
      }
    }
  }

  std::string series_seed(std::size_t slot) {
    return writer_.argument("seed", program_.series[slot].name, {Role::series_seed, slot}) +
           "[step()]";
  }

  void seed_rows(const std::set<std::string>& seeded) {
    for (const ir::Row& row : program_.rows) {
      if (seeded.contains(program_.series[row.series].name) && activity_.values[row.value]) {
        const std::optional<std::size_t> points = program_[row.value].points;
        add(row.value, {points, !points}, {"1", writer_.share(series_seed(row.series))});
      }
    }
  }

  void seed_reductions(const std::set<std::string>& seeded) {
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      const ir::Reduction& reduction = program_.reductions[slot];
      if (!seeded.contains(reduction.name) ||
          std::ranges::none_of(reduction.terms, [&](Id id) { return activity_.values[id]; })) {
        continue;
      }
      const std::string seed =
          reduction.series ? series_seed(*reduction.series)
                           : writer_.argument("seed", reduction.name, {Role::reduction_seed, slot});
      const MinMaxReduction extreme{reduction};
      const bool is_sum = reduction.op == Op::add;
      for (std::size_t place = 0; place < reduction.terms.size(); ++place) {
        const std::string share = writer_.share(fmt::format(
            "{} ? {} / {} : 0", is_sum ? writer_.inside() : extreme.is_tied(writer_, place), seed,
            is_sum ? "1" : extreme.ties(writer_)));
        add(reduction.terms[place], {}, {"1", share});
      }
      if (!is_sum) {
        extremes_.push_back(extreme);
      }
    }
  }

  /// The texts that find each minimum or maximum, and then count the terms that equal it.
  std::vector<AdjointText> find_extremes() const {
    if (extremes_.empty()) {
      return {};
    }
    TextWriter values{step_, rule_};
    TextWriter ties{step_, rule_};
    for (const MinMaxReduction& extreme : extremes_) {
      const Op op = extreme.reduction.op;
      for (std::size_t place = 0; const Id term : extreme.reduction.terms) {
        const std::string stored = extreme.term(values, place);
        values.add(stored + " = " + values.spell(term));
        values.add(fmt::format("{} {}= {} ? {} : {} / 0", extreme.value(values),
                               ir::operation(op).name, values.inside(), stored,
                               op == Op::min ? 1 : -1));
        ties.add(fmt::format("{} += {}", extreme.ties(ties), extreme.is_tied(ties, place++)));
      }
    }
    return {std::move(values).finish(), std::move(ties).finish()};
  }

  static std::string product(const std::string& factor, const std::string& base) {
    return factor == "1" ? base : factor == "-1" ? "-" + base : factor + " * " + base;
  }

  /// The sum of `terms`, as one term.
  GradientTerm sum_terms(const std::vector<GradientTerm>& terms) {
    if (terms.size() == 1) {
      return terms.front();
    }
    std::vector<std::string> parts(terms.size());
    if (std::ranges::count(terms, terms.front().base, &GradientTerm::base) == std::ssize(terms)) {
      std::ranges::transform(terms, parts.begin(), &GradientTerm::factor);
      return {writer_.share(join(parts, " + ")), terms.front().base};
    }
    // The cell's own terms get a name, so that one kernel can hand them to the next as one.
    std::vector<std::string> own;
    std::vector<std::string> all;
    for (const GradientTerm& term : terms) {
      if (term.is_of_neighbour) {
        all.push_back(product(term.factor, term.base));
      } else {
        own.push_back(product(term.factor, term.base));
      }
    }
    if (!own.empty()) {
      all.insert(all.begin(), writer_.share(join(own, " + ")));
    }
    return {"1", writer_.share(join(all, " + "))};
  }

  std::string multiplied_out(const GradientTerm& term) {
    return writer_.share(product(term.factor, term.base));
  }

  GradientTerm where(const std::string& condition, const GradientTerm& term) {
    return {term.factor, writer_.share(fmt::format("{} ? {} : 0", condition, term.base))};
  }

  void propagate(Id id) {
    const ir::Value& value = program_[id];
    if (value.op == Op::field) {
      finish_field(id);
    } else if (value.op == Op::update) {
      undo_update(id);
    } else {
      for (const auto& [site, terms] : terms_[id]) {
        propagate(id, site, sum_terms(terms));
      }
    }
  }

  void propagate(Id id, const UseSite& site, const GradientTerm& term) {
    const ir::Value& value = program_[id];
    switch (value.op) {
      case Op::scalar:
      case Op::series: finish_number(value, site, multiplied_out(term)); return;
      case Op::gather:
        point_terms_[value.operands[0]].emplace_back(value.slot, multiplied_out(term));
        return;
      case Op::read:
        add(value.operands[0], site,
            {term.factor,
             transposed_read(writer_, term.base, program_.rule_of(value.operands[0]), value.offset,
                             step_.grid),
             true});
        return;
      default: break;
    }
    for (std::size_t operand = 0; operand < value.operands.size(); ++operand) {
      const std::string_view derivative = value.op == Op::temporary || value.op == Op::sum
                                              ? "1"
                                              : ir::derivative_of(value.op, operand);
      if (activity_.values[value.operands[operand]] && derivative != "0") {
        add(value.operands[operand], site, chain(term, derivative, id));
      }
    }
  }

  /// Applies the chain rule: multiplies `term` by a partial derivative of the value `id`.
  GradientTerm chain(const GradientTerm& term, std::string_view derivative, Id id) {
    const ir::Value& value = program_[id];
    if (derivative.empty()) {
      fail_at(program_.file, value.position, "Kiln has no derivative of {}",
              ir::operation(value.op).name);
    }
    if (derivative.starts_with("if ")) {
      return where(writer_.spell(derivative.substr(3), id), term);
    }
    if (derivative == "1") {
      return term;
    }
    bool varies = contains(derivative, "{r}") && value.varies;
    for (std::size_t place = 0; const Id operand : value.operands) {
      varies |= contains(derivative, fmt::format("{{{}}}", place++)) && program_[operand].varies;
    }
    const std::string partial = writer_.share(writer_.spell(derivative, id));
    return varies ? GradientTerm{term.factor,
                                 writer_.share(fmt::format("times({}, {})", term.base, partial))}
                  : GradientTerm{writer_.share(product(term.factor, partial)), term.base};
  }

  std::string points(std::size_t set) { return "[" + writer_.points(set) + "]"; }

  /// A temporary with what `target` holds now.
  std::string capture(const Target& target) {
    return captures_.emplace(writer_.add_temporary(target.at(writer_.offsets())), target)
        .first->first;
  }

  void assign(const Target& target, std::string_view assignment, const std::string& value,
              const std::optional<std::size_t>& set = {}) {
    writer_.add(fmt::format("{} {} {}", target.at(set ? points(*set) : writer_.offsets()),
                            assignment, value));
    std::erase_if(captures_, [&](const auto& each) { return each.second == target; });
    writes_ = true;
  }

  /// The gradient by a value at cells. Zero if it has no terms.
  GradientTerm gradient_at_cells(Id id) {
    return terms_[id].empty() ? GradientTerm{"1", "0"} : sum_terms(terms_[id].at({}));
  }

  void add_point_terms(Id id, const Target& target) {
    for (const auto& [set, amount] : point_terms_[id]) {
      assign(target, "+=", amount, set);
    }
  }

  /// A field that holds the whole gradient by a version, as only a field can be used at points.
  Target in_field(Id version) {
    const GradientTerm term = gradient_at_cells(version);
    const auto holder = captures_.find(term.base);
    const bool is_held = term.factor == "1" && holder != captures_.end();
    Target target = is_held ? holder->second
                            : Target{writer_.argument(fmt::format("d{}", version),
                                                      program_.fields[program_[version].slot].name,
                                                      {Role::scratch})};
    if (!is_held) {
      assign(target, "=", multiplied_out(term));
    }
    add_point_terms(version, target);
    return target;
  }

  void undo_update(Id id) {
    if (terms_[id].empty() && point_terms_[id].empty()) {
      return;
    }
    const Id written = program_[id].operands[0];
    const Id old = program_[id].operands[1];
    if (const ir::Value& scatter = program_[written]; scatter.is_scatter()) {
      undo_scatter(scatter, in_field(id));
      return;
    }
    const GradientTerm term =
        point_terms_[id].empty() ? gradient_at_cells(id) : GradientTerm{"1", capture(in_field(id))};
    if (activity_.values[written]) {
      add(written, {}, step_.has_rim() ? where(writer_.inside(), term) : term);
    }
    if (activity_.values[old] && step_.has_rim()) {
      add(old, {}, where("!" + writer_.inside(), term));
    }
  }

  void undo_scatter(const ir::Value& scatter, const Target& gradient) {
    const std::string there = gradient.at(points(scatter.slot));
    if (activity_.values[scatter.operands[1]]) {
      add(scatter.operands[1], {scatter.slot},
          {"1",
           writer_.add_temporary(fmt::format("{} ? {} : 0", writer_.takes_part(scatter), there))});
    }
    if (scatter.op == Op::scatter) {
      assign(gradient, "=", fmt::format("{} ? 0 : {}", writer_.takes_part(scatter), there),
             scatter.slot);
    }
    add(scatter.operands[0], {}, {"1", capture(gradient)});
  }

  void finish_field(Id id) {
    if (terms_[id].empty() && point_terms_[id].empty()) {
      return;
    }
    const ir::Value& field = program_[id];
    const Target target = result_for(field.slot, field.component);
    if (const bool is_state = std::erase(unwritten_states_, target) > 0;
        is_state || !terms_[id].empty()) {
      assign(target, is_state ? "=" : "+=", multiplied_out(gradient_at_cells(id)));
    }
    add_point_terms(id, target);
  }

  /// Writes a term of the gradient by a scalar or a series.
  void finish_number(const ir::Value& value, const UseSite& site, std::string term) {
    const bool is_scalar = value.op == Op::scalar;
    const std::string& name =
        is_scalar ? program_.scalars[value.slot].name : program_.series[value.slot].name;
    const bool is_of_cells = site == UseSite{};
    writes_ = true;
    if (is_of_cells && !is_scalar && step_.batched_series.contains(value.slot)) {
      assign({writer_.argument("cells", name, {Role::row_terms, value.slot})}, "=", term);
      return;
    }
    if (site.points) {  // A field that is read at points makes it a value of those.
      term = fmt::format("isnan({}{}) ? 0 : {}", writer_.argument("all", "zeros", {Role::zeros}),
                         points(*site.points), term);
    }
    const std::string kind = site.points   ? fmt::format("points{}", *site.points)
                             : is_of_cells ? "sums"
                                           : "steps";
    writer_.add(fmt::format("{}[step()] {} {}",
                            writer_.argument(kind, name,
                                             {is_scalar ? Role::scalar_terms : Role::series_terms,
                                              value.slot, site.points, is_of_cells}),
                            is_of_cells ? "+=" : "=", term));
  }

  const StepFunction& step_;
  const ir::Program& program_ = step_.program;
  Activity activity_;
  ir::Rule rule_ = transposed(program_.rules.front());
  TextWriter writer_{step_, rule_};
  /// By value: the terms of its gradient so far.
  std::vector<std::map<UseSite, std::vector<GradientTerm>>> terms_{program_.values.size()};
  /// By value: the terms that come from gathers, each with the set of points at which it is added.
  std::vector<std::vector<std::pair<std::size_t, std::string>>> point_terms_{
      program_.values.size()};
  std::map<std::string, Target> captures_;  ///< The temporaries that still equal a field.
  std::vector<Target> unwritten_states_;
  std::vector<MinMaxReduction> extremes_;
  bool writes_ = false;
};

}  // namespace

std::vector<AdjointText> write_adjoint(const StepFunction& step, const std::set<std::string>& by,
                                       const std::set<std::string>& seeded) {
  return Differentiator{step, by}.write(seeded);
}

}  // namespace kiln::detail
