#include "stencil/analysis.hpp"

#include <algorithm>
#include <map>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;

struct RoleInfo {
  std::string_view noun;
  std::size_t limit;  ///< A kernel's arguments must fit 4 KB.
};

constexpr auto roles = std::to_array<RoleInfo>(
    {{"field", 32}, {"scalar", 128}, {"temporary", 4096}, {"reduction", 16}});

const RoleInfo& info(Role role) { return roles[static_cast<std::size_t>(role)]; }

/// By the number of their arguments.
constexpr auto functions =
    std::to_array<std::string_view>({" abs acos acosh asin asinh atan atanh cbrt ceil cos cosh erf "
                                     "erfc exp exp2 expm1 extent fabs floor index "
                                     "isfinite isinf isnan lgamma log log10 log1p log2 rint round "
                                     "rsqrt sin sinh sqrt tan tanh tgamma trunc ",
                                     " atan2 copysign fmax fmin fmod hypot max min pow ", " fma "});

class Analyser {
 public:
  explicit Analyser(Analysis& analysis) : analysis_{analysis} {}

  void run() {
    const Syntax& syntax = analysis_.syntax;
    for (const Statement& statement : syntax.statements) {
      first_assignment_.emplace(statement.target.text, &statement);
    }
    for (const Statement& statement : syntax.statements) {
      const bool is_field = statement.target.kind == Node::Kind::field;
      if (is_field) {
        write_field(statement);
      }
      for (std::size_t index = statement.first_node; index <= statement.value; ++index) {
        read(syntax.nodes[index]);
      }
      if (!is_field) {
        assign_name(statement);
      }
    }
    if (analysis_.rank == 0) {
      fail_at(analysis_.file, {},
              "there is no field; a statement looks like next[0] = u[-1] + u[1]");
    }
    if (std::ranges::all_of(analysis_.symbols, [](const Symbol& each) {
          return each.written.empty() && each.role != Role::reduction;
        })) {
      fail_at(analysis_.file, syntax.statements.back().target.position,
              "no field is written and nothing is reduced");
    }
    std::ranges::for_each(syntax.nodes, [&](const Node& node) { check_axis(node); });
  }

 private:
  template <class... Arguments>
  [[noreturn]] void fail(const Node& node, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) const {
    fail_at(analysis_.file, node.position, format, std::forward<Arguments>(arguments)...);
  }

  Symbol& declare(const Node& node, Role role) {
    const auto [place, fresh] = places_.emplace(node.text, analysis_.symbols.size());
    if (fresh) {
      std::size_t& count = counts_[role];
      if (count == info(role).limit) {
        fail(node, "{} is one {} more than the limit of {}", node.text, info(role).noun, count);
      }
      analysis_.symbols.push_back({node.text, role, node.position, count++});
      analysis_.symbols.back().components = node.component ? 1 : 0;
    }
    Symbol& symbol = analysis_.symbols[place->second];
    if (symbol.role != role) {
      fail(node, "{} is a {} here but a {} on line {}", node.text, info(role).noun,
           info(symbol.role).noun, symbol.position.line);
    }
    return symbol;
  }

  Symbol& use_field(const Node& node) {
    Symbol& field = declare(node, Role::field);
    const std::size_t rank = node.offsets.size();
    if (rank > 3) {
      fail(node,
           "{} has {} offsets, but the limit is 3; a component goes after them, as in f[0,0](3)",
           node.text, rank);
    }
    if (first_field_ == nullptr) {
      first_field_ = &node;
      analysis_.rank = rank;
    }
    if (rank != analysis_.rank) {
      const bool seen = field.least[0] <= field.most[0];
      fail(node, "{} has {} offset{} here but {}{} on line {}", node.text, rank,
           rank == 1 ? "" : "s", seen ? "" : first_field_->text + " has ", analysis_.rank,
           seen ? field.position.line : first_field_->position.line);
    }
    if (node.component.has_value() != (field.components > 0)) {
      fail(node, "{} has {} component here but {} on line {}", node.text,
           node.component ? "a" : "no", node.component ? "none" : "one", field.position.line);
    }
    field.components = std::max(field.components, node.component.value_or(-1) + 1);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const int offset = axis < rank ? node.offsets[axis] : 0;
      field.least[axis] = std::min(field.least[axis], offset);
      field.most[axis] = std::max(field.most[axis], offset);
    }
    return field;
  }

  static bool is_centred(const Node& node) {
    return std::ranges::count(node.offsets, 0) == std::ssize(node.offsets);
  }

  void write_field(const Statement& statement) {
    const Node& target = statement.target;
    use_field(target).written.insert(target.component.value_or(0));
    if (!is_centred(target)) {
      fail(target, "{} can be written only at offset zero; shift what is read instead",
           target.text);
    }
    if (statement.assignment != "=" && statement.assignment != "+=") {
      fail(target, "{} reduces to a bare name, but {} is a field", statement.assignment,
           target.text);
    }
  }

  void assign_name(const Statement& statement) {
    const bool reduces = statement.assignment != "=";
    Symbol& symbol = declare(statement.target, reduces ? Role::reduction : Role::temporary);
    if (reduces && !symbol.reduction.empty() && symbol.reduction != statement.assignment) {
      fail(statement.target, "{} is reduced with {} here but {} on line {}", symbol.name,
           statement.assignment, symbol.reduction, symbol.position.line);
    }
    symbol.reduction = reduces ? statement.assignment : "";
  }

  void read(const Node& node) {
    const auto found = first_assignment_.find(node.text);
    const Statement* const assignment = found != first_assignment_.end() ? found->second : nullptr;
    if (node.kind == Node::Kind::call) {
      check_call(node);
    } else if (node.kind == Node::Kind::field) {
      use_field(node);
      if (assignment != nullptr && assignment->target.kind == Node::Kind::field &&
          !is_centred(node)) {
        fail(node,
             "{} is written on line {}, so its neighbours cannot be read: the result would depend "
             "on the order of cells; write to another field",
             node.text, assignment->target.position.line);
      }
    } else if (node.kind == Node::Kind::name) {
      read_name(node, assignment != nullptr && assignment->target.kind == Node::Kind::name
                          ? assignment
                          : nullptr);
    }
  }

  void read_name(const Node& node, const Statement* assignment) {
    if (assignment != nullptr && assignment->assignment != "=") {
      fail(node, "{} is a reduction, which has no value until the sweep is over", node.text);
    }
    if (assignment != nullptr && !places_.contains(node.text)) {
      fail(node, "{} is read before it is assigned on line {}", node.text,
           assignment->target.position.line);
    }
    declare(node, assignment != nullptr ? Role::temporary : Role::scalar);
  }

  void check_call(const Node& node) const {
    const auto* list = std::ranges::find_if(
        functions, [&](std::string_view names) { return contains(names, " " + node.text + " "); });
    if (list == functions.end()) {
      fail(node,
           "there is no function {0}; a field is written {0}[0], and the functions are{1}{2}{3}",
           node.text, functions[0], functions[1].substr(1), trim(functions[2]));
    }
    if (const auto count = list - functions.begin() + 1; std::ssize(node.operands) != count) {
      fail(node, "{} takes {} argument{}, but has {}", node.text, count, count == 1 ? "" : "s",
           node.operands.size());
    }
  }

  void check_axis(const Node& node) const {
    if (node.kind == Node::Kind::call && (node.text == "index" || node.text == "extent")) {
      const auto axis = analysis_.syntax.nodes[node.operands[0]].whole;
      if (!axis || *axis >= static_cast<std::int64_t>(analysis_.rank)) {
        fail(node, "{} takes an axis, written as a number from 0 to {}", node.text,
             analysis_.rank - 1);
      }
    }
  }

  Analysis& analysis_;
  std::map<std::string, const Statement*> first_assignment_;
  std::map<std::string, std::size_t> places_;
  std::map<Role, std::size_t> counts_;
  const Node* first_field_ = nullptr;
};

}  // namespace

bool Symbol::has_neighbours_read() const { return least != std::array<int, 3>{} || most != least; }

const Symbol* Analysis::find(std::string_view name) const {
  const auto found = std::ranges::find(symbols, name, &Symbol::name);
  return found != symbols.end() ? &*found : nullptr;
}

std::vector<const Symbol*> Analysis::all(Symbol::Role role) const {
  std::vector<const Symbol*> found;
  for (const Symbol& symbol : symbols) {
    if (symbol.role == role) {
      found.push_back(&symbol);
    }
  }
  return found;
}

Analysis analyse(Syntax syntax, std::string file) {
  Analysis analysis{std::move(file), std::move(syntax)};
  Analyser{analysis}.run();
  return analysis;
}

}  // namespace kiln::detail
