#include "stencil/loop/emit_pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "stencil/emit_cell.hpp"
#include "stencil/source_writer.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;
using Channel = Fusion::Channel;

std::string name_of(const Symbol& field, int component, std::string_view ending) {
  return identifier(
      field, field.components > 0 ? fmt::format("{}{}", ending, component) : std::string{ending});
}

std::string name_of(const Channel& channel, std::string_view ending) {
  return name_of(*channel.field, channel.component, ending);
}

std::vector<std::string> blocks_for(const PassShape& shape) {
  std::vector<std::string> blocks{"stencil/axis", "stencil/pack", "stencil/arithmetic",
                                  "pass/column",  "pass/inlet",   "pass/step",
                                  "pass/level"};
  if (shape.is_running_sum) {
    blocks.emplace_back("pass/running_sum");
  }
  return blocks;
}

class PassEmitter final : CellDialect {
 public:
  explicit PassEmitter(const PassShape& shape) : shape_{shape} {}

  std::string emit() && {
    emit_types();
    emit_arguments();
    line_("\nstruct Steps {{");
    for (const Channel& channel : channels_) {
      line_("  {} {}[{}];", name_of(channel, "Level"), name_of(channel, "levels"),
            shape_.is_resident ? "1" : "Column::stage_depth");
    }
    if (shape_.is_running_sum) {
      line_("  RunningSum<Column, {}> sums[Column::stage_depth];", shape_.cross_age);
    }
    line_("}};");
    line_(
        "\nstruct AtEachPlane {{\n  template <Edges edges>\n  static __device__ __forceinline__ "
        "void advance(");
    line_(
        "      const Column& column, const Arguments& arguments, Shared& shared, Planes& planes, "
        "Steps& steps) {{");
    emit_plane();
    line_("  }}\n}};\n\nextern \"C\" __global__ void __launch_bounds__(Column::threads, {})",
          shape_.plan.tiling.min_blocks);
    line_(
        "pass(const Arguments arguments) {{\n  Shared& shared = "
        "*static_cast<Shared*>(shared_memory());");
    line_("  Column column{{arguments.course}};\n  await_turn();");
    line_("  Planes planes{{column, shared.planes, arguments.from}};");
    line_(
        "  Steps steps;\n  column.march<{}, {}, AtEachPlane>(arguments, shared, planes, "
        "steps);",
        shape_.unroll, shape_.has_sides);
    line_("  planes.finish(column, shared.planes, arguments.to);\n}}");
    return line_.take();
  }

 private:
  std::string read(const Symbol& field, int component, const Offset& offset,
                   std::string_view type) const override {
    const std::string source =
        std::ranges::count(fusion_.fixed, &field) == 0
            ? name_of(field, component, "patch")
            : fmt::format("Fixed<{}>{{arguments.{}{}}}",
                          element_name(shape_.plan.fields[field.slot]), identifier(field, "field"),
                          component > 0 ? fmt::format(" + {} * arguments.{}", component,
                                                      identifier(field, "stride"))
                                        : "");
    return fmt::format("step.template read<{}>({}, cell, {{{}}})", type, source,
                       fmt::join(offset, ", "));
  }

  std::string index(std::size_t axis) const override {
    return fmt::format("step.template index<{}>(cell)", axis);
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("(0LL + arguments.course.extent[{}])", axis);
  }

  bool reduces() const override { return false; }

  void emit_types() {
    for (std::size_t place = 0; place < 3; ++place) {
      const PassShape::Axis& axis = shape_.axes[place];
      line_.declare_axis(place, shape_.plan, {axis.before, axis.after}, axis.rule);
    }
    line_("using Column = ColumnOf<Real, {}, AxisX, AxisY, AxisZ, {}, {}, {}>;",
          shape_.plan.has_wide_indices ? "long long" : "int", shape_.pack, shape_.depth,
          shape_.stages);
    line_("using Planes = Inlet<Column, {}, {}>;", channels_.size(), shape_.ahead);
    for (std::size_t index = 0; index < channels_.size(); ++index) {
      const auto& [ages, sides, crosses, corners] = shape_.levels[index];
      line_("using {} = LevelOf<Column, {}, {:#b}, {:#b}, {:#b}>;",
            name_of(channels_[index], "Level"), ages, sides, crosses, corners);
    }
    line_("\nstruct Shared {{\n  Planes::Room planes;");
    for (const Channel& channel : channels_) {
      line_("  {}::Room {};", name_of(channel, "Level"), name_of(channel, "rows"));
    }
    line_("}};\nstatic_assert(sizeof(Shared) <= {}, \"more than the launch gives\");",
          shape_.shared_memory);
  }

  void emit_arguments() {
    line_("\nstruct Arguments {{\n  Course course;\n  const Real* from[{0}];\n  Real* to[{0}];",
          channels_.size());
    for (const Symbol* field : fusion_.fixed) {
      line_("  const {}* {};\n  long long {};", element_name(shape_.plan.fields[field->slot]),
            identifier(*field, "field"), identifier(*field, "stride"));
    }
    for (const Symbol* scalar : fusion_.analysis.all(Role::scalar)) {
      line_("  double {};", identifier(*scalar, "scalar"));
    }
    line_("}};");
  }

  void emit_plane() {
    line_("    planes.advance(column, shared.planes, arguments.from, arguments.to);");
    for (const Symbol* field : shape_.is_resident ? std::vector<const Symbol*>{} : fusion_.fixed) {
      line_("    Fixed<{}>{{arguments.{}}}.prefetch(column);",
            element_name(shape_.plan.fields[field->slot]), identifier(*field, "field"));
    }
    for (std::size_t index = 0; index < channels_.size(); ++index) {
      line_("    Column::Plane& {} = planes.values[{}];", name_of(channels_[index], "plane"),
            index);
    }
    line_("    Step<Column, edges> step{{column}};");
    line_("#pragma unroll{}\n    for (int number = 0; number < {}; ++number, step.move_on()) {{",
          shape_.is_resident ? " 1" : "",
          shape_.is_resident ? "arguments.course.steps" : "Column::stage_depth");
    emit_step();
    line_("    }}");
    line_("    planes.give(column, shared.planes, arguments.to);");
    if (!shape_.has_barrier_each_step() && shape_.axes[1].before + shape_.axes[1].after > 0) {
      line_("    __syncthreads();");
    }
  }

  void emit_step() {
    const char* const level = shape_.is_resident ? "0" : "number";
    for (const Channel& channel : channels_) {
      line_("      steps.{}[{}].push(step, shared.{}, {});", name_of(channel, "levels"), level,
            name_of(channel, "rows"), name_of(channel, "plane"));
    }
    if (shape_.has_barrier_each_step()) {
      line_("      __syncthreads();");
    }
    for (const Channel& channel : channels_) {
      line_("      {0}::Patch {1};\n      steps.{2}[{3}].gather(step, shared.{4}, {1});",
            name_of(channel, "Level"), name_of(channel, "patch"), name_of(channel, "levels"), level,
            name_of(channel, "rows"));
    }
    line_("#pragma unroll\n      for (int at = 0; at < Column::cells; ++at) {{");
    line_("        const Cell cell = Column::cell(at);");
    shape_.is_running_sum ? emit_terms() : emit_statements();
    line_("      }}");
  }

  // What a thread has at hand comes first, while the rest is on its way.
  void emit_terms() {
    const Channel& channel = channels_.front();
    std::vector<Fusion::Term> terms = fusion_.terms;
    std::ranges::stable_sort(terms, {}, [&](const Fusion::Term& term) {
      const Offset offset = offsets_of(*term.read, shape_.plan);
      return std::pair{offset[1] != 0, offset[0] != 0};
    });
    line_("        auto sum = steps.sums[number].open(at);");
    for (const auto& [read, weight, is_subtracted] : terms) {
      line_("        sum.add(step, {}, cell, {{{}}}, {}Real({}));", name_of(channel, "patch"),
            fmt::join(offsets_of(*read, shape_.plan), ", "), is_subtracted ? "-" : "",
            weight == nullptr ? "1"
            : weight->kind == Node::Kind::number
                ? fmt::format("{:#}", weight->number)
                : "arguments." + identifier(*fusion_.analysis.find(weight->text), "scalar"));
    }
    line_("        {0}[at] = steps.sums[number].close(step, at, sum, {0}[at]);",
          name_of(channel, "plane"));
  }

  void emit_statements() {
    for (const Symbol* field : fusion_.analysis.all(Role::field)) {
      for (const int component : field->written) {
        line_("        [[maybe_unused]] Real {}[Column::cells];", results_name(*field, component));
      }
    }
    for (const std::string& statement :
         emit_cell(fusion_.analysis, shape_.plan, fusion_.boundaries, *this)) {
      line_("        {}", statement);
    }
    for (const Channel& channel : channels_) {
      const auto own = [&](const Symbol& field) {
        return name_of(field, channel.component, "patch") + ".at(step, cell)";
      };
      line_("        {}[at] = step.updates(at) ? {} : {};", name_of(channel, "plane"),
            channel.value->written.empty()
                ? own(*channel.value)
                : results_name(*channel.value, channel.component) + "[at]",
            own(*channel.field));
    }
  }

  const PassShape& shape_;
  const Fusion& fusion_ = shape_.fusion;
  const std::vector<Channel>& channels_ = fusion_.channels;
  SourceWriter line_{fusion_.analysis, shape_.plan, blocks_for(shape_)};
};

}  // namespace

std::string emit_pass(const PassShape& shape) { return PassEmitter{shape}.emit(); }

}  // namespace kiln::detail
