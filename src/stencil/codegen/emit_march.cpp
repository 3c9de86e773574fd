// Writes the kernel of a pass, from the types in kernels/pass/. In outline:
//
//     struct Steps         what a thread keeps between rounds, such as its plane queues
//     struct AtEachPlane   one round: takes a plane in, runs each step's phases, hands a plane on
//     the kernel           makes the Column and the Prefetcher, and marches

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "stencil/codegen/arguments.hpp"
#include "stencil/codegen/cell_writer.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/codegen/table_writer.hpp"

namespace kiln::detail {
namespace {

class MarchEmitter final : CellDialect {
 public:
  MarchEmitter(const MarchShape& shape, const std::string& name) : shape_{shape}, name_{name} {}

  KernelCode emit() && {
    emit_types();
    line_("\n{}\n\nstruct Steps {{", declare_march_arguments(shape_));
    for (std::size_t queue = 0; queue < march_.queues.size(); ++queue) {
      line_("  {} {}[{}];", name_of(queue, "Queue"), name_of(queue, "queues"),
            shape_.is_resident ? "1" : "Column::warp_depth");
    }
    if (march_.is_running_sum) {
      line_("  RunningSum<Column, {}, {}> sums[Column::warp_depth];", march_.row_delay,
            shape_.behind == 0);
    }
    for (const ir::Id field : early_) {
      line_("  {} {}[Column::cells];", narrowest_name(program_[field]), early_name(field));
    }
    tables_.declare_totals();
    line_("}};\n\nstruct AtEachPlane {{");
    tables_.define_gap();
    line_("  template <Edges edges>\n  static __device__ __forceinline__ void advance(");
    line_(
        "      const Column& column, const Arguments& arguments, Shared& shared, Planes& planes, "
        "Steps& steps) {{");
    emit_plane();
    line_("  }}\n}};");
    emit_kernel();
    std::vector<std::string> headers = common_headers(program_, fusion_.layouts);
    headers.insert(headers.end(), {"stencil/shared", "pass/column", "pass/prefetcher", "pass/step",
                                   "pass/plane_queue"});
    if (!fusion_.read_directly().empty() || !fusion_.written_directly().empty()) {
      headers.emplace_back("pass/direct");
    }
    if (march_.is_running_sum) {
      headers.emplace_back("pass/running_sum");
    }
    tables_.add_headers(headers);
    return {name_, headers, line_.take()};
  }

 private:
  std::size_t queue_of(ir::Id value) const {
    return static_cast<std::size_t>(std::ranges::find(march_.queues, value, &March::Queue::value) -
                                    march_.queues.begin());
  }

  std::string name_of(std::size_t queue, std::string_view ending) const {
    const ir::Value& value = program_[march_.queues[queue].value];
    const std::string& name = value.op == ir::Op::field || value.op == ir::Op::update
                                  ? program_.fields[value.slot].name
                                  : value.name;
    return identifier(name.empty() ? "kept" : name, fmt::format("{}{}", ending, queue), queue);
  }

  /// The fields that a thread reads before the march: the z-invariant ones, and the direct inputs
  /// with one value for each row. Nothing prefetches the latter, so the thread reads a plane ahead.
  std::vector<ir::Id> list_early() const {
    std::vector<ir::Id> fields = fusion_.z_invariant;
    for (const ir::Id input : std::span{fusion_.inputs}.subspan(fusion_.buffered_inputs)) {
      const Layouts& layouts = fusion_.layouts;
      if (!shape_.is_resident &&
          layouts.x_strides[layouts.fields[program_[input].slot].layout] == 0) {
        fields.push_back(input);
      }
    }
    return fields;
  }

  std::string early_name(ir::Id field) const {
    return field_identifier(program_, program_[field].slot,
                            fmt::format("early{}", program_[field].component));
  }

  bool is_read(ir::Id value) const override {
    const std::size_t queue = queue_of(value);
    return program_[value].op == ir::Op::field ||
           (queue < march_.queues.size() && std::ranges::count(phase_->makes, queue) == 0);
  }

  std::string read(ir::Id value, const ir::Offset& offset, std::string_view type) const override {
    if (std::ranges::count(fusion_.z_invariant, value) > 0) {
      return fmt::format("steps.{}[at]", early_name(value));
    }
    const ir::Value& array = program_[value];
    const std::size_t queue = queue_of(value);
    const std::string source = queue < march_.queues.size() ? name_of(queue, "patch")
                                                            : direct(array.slot, array.component);
    if (offset == ir::Offset{}) {
      return fmt::format("{}.at(stage, cell)", source);
    }
    return fmt::format("stage.template read<{}>({}, arguments.rule{}, cell, {{{}}})", type, source,
                       array.rule, fmt::join(along(march_.axes, offset), ", "));
  }

  std::string direct(std::size_t field, int component, bool is_written = false) const {
    const Layouts::Field& array = fusion_.layouts.fields[field];
    const auto [own, lane] = array.place_of(component);
    const std::string layout = fmt::format("arguments.layouts[{}]", array.layout);
    // With the column's own strides, the compiler can share its offsets too.
    const bool has_reference_strides =
        !is_written && std::ranges::count(fusion_.reloaded, field) > 0 &&
        fusion_.layouts.have_same_strides(field, fusion_.reference_field);
    return fmt::format(
        "Direct<{}{}, {}, {}, {}>{{arguments.{}{}, {}.stride}}", is_written ? "" : "const ",
        element_name(program_, program_.fields[field].element),
        fusion_.layouts.x_strides[array.layout], array.lanes, lane,
        field_identifier(program_, field, is_written ? "next" : "field"),
        own > 0 ? fmt::format(" + {} * {}.component_stride", own * array.lanes, layout) : "",
        has_reference_strides ? "column.grid" : layout);
  }

  /// The arrays of a thread's cells that a step takes an input from, and leaves a store in.
  std::string input_plane(std::size_t input) const {
    return input < fusion_.buffered_inputs ? fmt::format("planes.values[{}]", input)
                                           : name_of(input, "cells");
  }

  std::string output_plane(std::size_t store) const {
    return fusion_.is_loop
               ? input_plane(store)
               : fmt::format(fmt::runtime(store < fusion_.buffered_outputs ? "planes.values[{}]"
                                                                           : "results{}"),
                             store);
  }

  std::string index(std::size_t axis) const override {
    return fmt::format("stage.template index<{}>(cell)", place_in(march_.axes, axis));
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("(0LL + arguments.grid.extent[{}])", place_in(march_.axes, axis));
  }

  std::string is_in_box() const override { return "stage.updates(at)"; }

  std::string step() const override { return "(arguments.clock.step + stage.number)"; }

  void emit_types() {
    for (std::size_t place = 0; place < 3; ++place) {
      const MarchShape::Axis& axis = shape_.axes[place];
      line_.declare_axis(place, march_.axes, {axis.cells, axis.threads}, {axis.before, axis.after},
                         axis.wraps);
    }
    for (const std::size_t rule : rules_in_use(program_)) {
      line_.declare_rule(rule, program_.rules[rule], march_.axes);
    }
    const auto edge_cells_of = [&](std::size_t place) {
      const Reach& edge_cells = shape_.axes[place].edge_cells;
      return fmt::format("EdgeCells<{}, {}>", edge_cells.before, edge_cells.after);
    };
    line_("using Column = ColumnOf<Real, {}, AxisX, AxisY, AxisZ, {}, {}, {}, {}, {}, {}, {}>;",
          fusion_.layouts.has_wide_indices ? "long long" : "int", edge_cells_of(0),
          edge_cells_of(1), shape_.pack, shape_.plan.depth, shape_.pipeline_warps, !fusion_.is_loop,
          !fusion_.written_directly().empty() || !program_.rows.empty() ||
              !program_.reductions.empty());
    line_.declare_reductions(program_);
    line_("using Planes = Prefetcher<Column, {}, {}, {}, {}>;", fusion_.buffered_inputs,
          fusion_.buffered_outputs, shape_.ahead, shape_.behind);
    for (std::size_t index = 0; const auto& [value, lag, ages, shared_ages, rows] : march_.queues) {
      line_("using {} = PlaneQueue<Column, {}, {}, {}, {:#b}, {}, {}>;", name_of(index++, "Queue"),
            narrowest_name(program_[value]), lag, ages, shared_ages, rows.before, rows.after);
    }
    line_("\nstruct Shared {{\n  Planes::SharedStorage planes;");
    for (std::size_t queue = 0; queue < march_.queues.size(); ++queue) {
      line_("  {}::SharedStorage {};", name_of(queue, "Queue"), name_of(queue, "rows"));
    }
    line_("}};\nstatic_assert(sizeof(Shared) <= {}, \"more than the launch gives\");",
          shape_.shared_memory);
  }

  void emit_moves() {
    const std::size_t rank = fusion_.layouts.batch_rank;
    for (const auto& [name, count] :
         {std::pair{"from", fusion_.buffered_inputs}, {"to", fusion_.buffered_outputs}}) {
      for (std::size_t place = 0; place < count; ++place) {
        line_("  item.move(arguments.{0}[{1}], given.{0}_batch + {2});", name, place, place * rank);
      }
    }
    for (const auto& [ending, fields] :
         {std::pair{"field", fusion_.read_directly()}, {"next", fusion_.written_directly()}}) {
      for (const std::size_t field : fields) {
        line_("  item.move(arguments.{0}, given.{0}_batch);",
              field_identifier(program_, field, ending));
      }
    }
  }

  void emit_kernel() {
    line_.open_kernel(name_, "Column::threads", shape_.plan.tiling.min_blocks, program_,
                      fusion_.layouts.batch_rank);
    if (fusion_.layouts.batch_rank > 0) {
      emit_moves();
    }
    if (!fusion_.is_loop) {
      line_(
          "  if (arguments.grid.steps == 0) {{\n    return;  // It was launched to see that it "
          "can be.\n  }}");
    }
    line_("  Shared& shared = *static_cast<Shared*>(shared_memory());");
    line_("  Column column{{arguments.grid}};");
    if (shape_.is_resident) {
      line_("  if (!column.is_placed()) {{\n    return;\n  }}");
    }
    line_("  await_previous_kernel();");
    line_.fetch_scalars(program_);
    line_("  Planes planes{{column, shared.planes, arguments.from}};");
    line_("  Steps steps;");
    for (const ir::Id field : early_) {
      line_("#pragma unroll\n  for (int at = 0; at < Column::cells; ++at) {{");
      line_("    steps.{}[at] = {}.at(", early_name(field),
            direct(program_[field].slot, program_[field].component));
      line_(
          "        Step<Column, Edges::all, 0>{{column, Step<Column, Edges::all>{{column}}}}, "
          "Column::cell(at));\n  }}");
    }
    tables_.start_totals();
    line_("  column.march<{}, {}, AtEachPlane>(arguments, shared, planes, steps);", shape_.unroll,
          shape_.has_sides);
    tables_.store_totals();
    line_("  planes.finish(column, shared.planes, arguments.to);\n}}");
  }

  void emit_plane() {
    line_("    planes.advance(column, shared.planes, arguments.from, arguments.to);");
    line_("    Step<Column, edges> step{{column}};");
    emit_direct_inputs();
    tables_.open_plane();
    line_("#pragma unroll{}\n    for (int number = 0; number < {}; ++number, step.move_on()) {{",
          shape_.is_resident ? " 1" : "",
          shape_.is_resident ? "arguments.grid.steps" : "Column::warp_depth");
    for (std::size_t input = 0; input < fusion_.inputs.size(); ++input) {
      tables_.apply(fusion_.inputs[input], input_plane(input),
                    "Step<Column, edges, 0>{column, step}");
      line_("      {}.push(step, shared.{}, {});", kept(input), name_of(input, "rows"),
            input_plane(input));
    }
    for (const March::Phase& phase : march_.phases) {
      phase_ = &phase;
      emit_phase();
    }
    line_("    }}\n    planes.hand_over(column, shared.planes, arguments.to);");
    emit_direct_outputs();
    if (shape_.needs_last_barrier()) {
      line_("    __syncthreads();");
    }
  }

  void emit_direct_inputs() {
    std::set<std::pair<std::size_t, int>> prefetched;
    std::ranges::for_each(fusion_.reloaded,
                          [&](std::size_t field) { prefetched.emplace(field, 0); });
    for (std::size_t input = fusion_.buffered_inputs; input < fusion_.inputs.size(); ++input) {
      const ir::Value& value = program_[fusion_.inputs[input]];
      prefetched.emplace(
          value.slot,
          value.component - fusion_.layouts.fields[value.slot].place_of(value.component).second);
      line_(
          "    {} {}[Column::cells];\n#pragma unroll\n    for (int at = 0; at < Column::cells; "
          "++at) {{",
          narrowest_name(value), input_plane(input));
      std::string target = input_plane(input);
      const bool is_early = std::ranges::count(early_, fusion_.inputs[input]) > 0;
      if (is_early) {
        const std::string ahead = "steps." + early_name(fusion_.inputs[input]);
        line_("      {}[at] = {}[at];", std::exchange(target, ahead), ahead);
      }
      line_("      {}[at] = {}.at(\n          Step<Column, edges, 0>{{column, step}}, {});\n    }}",
            target, direct(value.slot, value.component),
            is_early ? "{0, Column::cell(at).y, 1}" : "Column::cell(at)");
    }
    for (const auto& [field, component] : prefetched) {
      if (!shape_.is_resident) {
        line_("    {}.prefetch(column);", direct(field, component));
      }
    }
    for (std::size_t store = fusion_.buffered_outputs; !fusion_.is_loop && store < fusion_.outputs;
         ++store) {
      line_("    {} {}[Column::cells];", narrowest_name(program_[program_.stores[store].value]),
            output_plane(store));
    }
  }

  void emit_direct_outputs() {
    for (const std::vector<std::size_t>& cell :
         stores_by_cell(program_, fusion_.layouts, fusion_.buffered_outputs, fusion_.outputs)) {
      const ir::Store& first = program_.stores[cell[0]];
      const ir::Element& element = program_.fields[first.field].element;
      line_(
          "    {{\n      {} values[Column::cells * {}];\n#pragma unroll\n      for (int at = 0; at "
          "< Column::cells; ++at) {{",
          element_name(program_, element), cell.size());
      for (std::size_t lane = 0; lane < cell.size(); ++lane) {
        line_("        values[{} * at + {}] = {};", cell.size(), lane,
              to_element(program_, element, output_plane(cell[lane]) + "[at]"));
      }
      line_("      }}\n      {}.store(column, values);\n    }}",
            direct(first.field, first.component, true));
    }
  }

  std::string kept(std::size_t queue) const {
    return fmt::format("steps.{}[{}]", name_of(queue, "queues"),
                       shape_.is_resident ? "0" : "number");
  }

  void emit_phase() {
    if (phase_->needs_barrier) {
      line_("      __syncthreads();");
    }
    line_("      {{\n        const Step<Column, edges, {}> stage{{column, step}};", phase_->lag);
    for (const auto& [queue, x_ages, y_ages, xy_ages, columns] : phase_->uses) {
      line_("        {}::Patch<{}, {}, {:#b}, {:#b}, {:#b}> {};", name_of(queue, "Queue"),
            columns.before, columns.after, x_ages, y_ages, xy_ages, name_of(queue, "patch"));
      line_("        {}.gather(step, shared.{}, {});", kept(queue), name_of(queue, "rows"),
            name_of(queue, "patch"));
    }
    for (const std::size_t queue : phase_->makes) {
      line_("        {} {}[Column::cells];", narrowest_name(program_[march_.queues[queue].value]),
            name_of(queue, "plane"));
    }
    const bool is_last = phase_ == &march_.phases.back();
    if (is_last) {
      tables_.open_totals();
    }
    line_("#pragma unroll\n        for (int at = 0; at < Column::cells; ++at) {{");
    line_("          const Cell cell = Column::cell(at);");
    march_.is_running_sum ? emit_terms() : emit_statements();
    line_("        }}");
    if (shape_.behind > 0) {
      line_("        if (edges != Edges::none) {{");
      line_("          planes.restore_sides(column, shared.planes, (number + 1) * Column::lag);");
      line_("        }}");
    }
    if (is_last) {
      emit_last_point_ops();
    }
    for (const std::size_t queue : phase_->makes) {
      tables_.apply(march_.queues[queue].value, name_of(queue, "plane"), "stage");
      line_("        {}.push(step, shared.{}, {});", kept(queue), name_of(queue, "rows"),
            name_of(queue, "plane"));
    }
    line_("      }}");
  }

  void emit_last_point_ops() {
    for (std::size_t place = 0; const ir::Store& store : program_.stores) {
      if (queue_of(store.value) == march_.queues.size()) {
        tables_.apply(store.value, output_plane(place), "stage");
      }
      ++place;
    }
    tables_.close_totals();
  }

  // The terms from a thread's own cells come first, while its neighbours' are on their way.
  void emit_terms() {
    const WeightedSum& sum = fusion_.sum.value();  // NOLINT(bugprone-unchecked-optional-access)
    const std::vector<double> weights =
        sum.uses_scalars() ? std::vector<double>{} : sum.weights(program_, {});
    std::vector<std::size_t> terms(sum.offsets().size());
    std::iota(terms.begin(), terms.end(), 0);
    std::ranges::sort(terms, {}, [&](std::size_t term) {
      const auto [x, y, z] = along(march_.axes, sum.offsets()[term]);
      return std::tuple{y != 0, x != 0, z, y, x};
    });
    line_("          auto sum = steps.sums[number].open(at);");
    for (const std::size_t term : terms) {
      line_("          sum.add(stage, {}, arguments.rule{}, cell, {{{}}}, {});",
            name_of(0, "patch"), *rules_in_use(program_).begin(),
            fmt::join(along(march_.axes, sum.offsets()[term]), ", "),
            weights.empty() ? fmt::format("arguments.weights[{}]", term)
                            : fmt::format("Real({:#})", weights[term]));
    }
    line_(
        "          planes.values[0][at] = steps.sums[number].close(stage, at, sum, "
        "planes.values[0][at]);");
  }

  void emit_statements() {
    const bool is_last = phase_ == &march_.phases.back();
    std::vector<ir::Id> results = is_last ? program_.results() : std::vector<ir::Id>{};
    results.resize(results.size() - (is_last ? program_.rows.size() : 0));
    std::ranges::transform(phase_->makes, std::back_inserter(results),
                           [&](std::size_t queue) { return march_.queues[queue].value; });
    const CellWriter cell{program_, *this, results, line_, "          "};
    for (std::size_t place = 0; place < (is_last ? program_.stores.size() : results.size());
         ++place) {
      line_("          {}[at] = {};",
            is_last ? output_plane(place) : name_of(phase_->makes[place], "plane"),
            cell.code_of(results[place], program_[results[place]].type));
    }
    if (is_last) {
      tables_.add_terms(cell);
    }
  }

  const MarchShape& shape_;
  const std::string& name_;
  const Fusion& fusion_ = shape_.fusion;
  const March& march_ = shape_.march;
  const ir::Program& program_ = fusion_.program;
  const std::vector<ir::Id> early_ = list_early();
  const March::Phase* phase_ = nullptr;
  SourceWriter line_;
  TableWriter tables_{shape_, line_};
};

}  // namespace

KernelCode emit_march(const MarchShape& shape, const std::string& name) {
  return MarchEmitter{shape, name}.emit();
}

}  // namespace kiln::detail
