#include <fmt/format.h>

#include "stencil/schedule/schedule.hpp"

namespace kiln::detail {
namespace {

std::string size_text(Dim3 size, std::size_t rank) {
  const std::array sizes{size.x, size.y, size.z};
  return fmt::format("{}", fmt::join(std::span{sizes}.first(rank), "x"));
}

std::string placements_text(const std::vector<std::string>& intermediates,
                            const std::map<std::string, Placement>& placements) {
  std::string text;
  for (const std::string& name : intermediates) {
    const auto found = placements.find(name);
    text +=
        fmt::format("  {}: {}\n", name,
                    to_string(found != placements.end() ? found->second : Placement::recomputed));
  }
  return text;
}

std::string list_text(std::string_view title, const std::vector<std::string>& names) {
  return names.empty() ? "" : fmt::format("    {} {}\n", title, fmt::join(names, ", "));
}

std::string arrays_text(const ir::Program& program) {
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  std::vector<std::string> reductions;
  std::vector<std::string> points;
  const auto add = [&](std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  };
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::field) {
      add(reads, program.fields[value.slot].name);
    } else if (value.op == ir::Op::series) {
      add(reads, program.series[value.slot].name);
    } else if (value.op == ir::Op::gather || value.is_scatter()) {
      add(points, program.points[value.slot].name);
    }
  }
  std::ranges::for_each(program.stores, [&](const ir::Store& store) {
    add(writes, program.fields[store.field].name);
  });
  for (const ir::Row& row : program.rows) {
    if (row.series != ir::Row::no_series) {
      add(writes, program.series[row.series].name);
    }
  }
  std::ranges::for_each(program.reductions,
                        [&](const ir::Reduction& each) { add(reductions, each.name); });
  return list_text("reads", reads) + list_text("writes", writes) +
         list_text("reduces", reductions) + list_text("at", points);
}

std::string march_text(const MarchShape& shape) {
  const March& march = shape.march;
  std::string text = arrays_text(shape.fusion.program);
  for (const March::Phase& phase : march.phases) {
    std::vector<std::string> names;
    for (const std::size_t queue : phase.makes) {
      const std::string& name = shape.fusion.program[march.queues[queue].value].name;
      names.push_back(name.empty() ? "a partial result" : name);
    }
    text += list_text(
        fmt::format("at lag {}:", phase.lag),
        names.empty()
            ? std::vector<std::string>{march.is_running_sum ? "a running sum" : "the results"}
            : names);
  }
  return text;
}

}  // namespace

std::string kernel_name(const Schedule& schedule, std::size_t group) {
  return schedule.groups[group].march          ? fmt::format("pass_{}", group + 1)
         : schedule.groups[group].is_at_points ? fmt::format("points_{}", group + 1)
         : schedule.groups.size() > 1          ? fmt::format("sweep_{}", group + 1)
                                               : "sweep";
}

std::string to_string(const Schedule& schedule, const std::vector<std::string>& intermediates) {
  std::string text =
      fmt::format("plan {}\n  scratch arrays: {}\n{}", to_string(schedule.plan),
                  schedule.scratch.size(), placements_text(intermediates, schedule.placements));
  for (std::size_t place = 0; const Group& group : schedule.groups) {
    const std::size_t rank = group.program.rank;
    text += "  " + kernel_name(schedule, place++);
    if (!group.march && !group.is_at_points) {
      text +=
          fmt::format(", cells {}, threads {}, min_blocks {}", size_text(group.tiling.cells, rank),
                      size_text(group.tiling.threads, rank), group.tiling.min_blocks);
      text += is_marched(group.tiling) ? ", marched" : "";
    }
    if (group.region) {
      text += fmt::format(", from {} to {}", to_string(group.region->begin),
                          to_string(group.region->end));
    }
    text += "\n" +
            (group.march ? march_text({*group.march, schedule.plan}) : arrays_text(group.program));
  }
  return text;
}

std::string to_string(const MarchShape& pass, const std::vector<std::string>& intermediates) {
  std::map<std::string, Placement> placements;
  for (const ir::Value& value : pass.fusion.program.values) {
    if (value.op == ir::Op::temporary) {
      placements.emplace(value.name, Placement::on_chip);
    }
  }
  return fmt::format("plan {}\n{}  pass\n{}", to_string(pass.plan),
                     placements_text(intermediates, placements), march_text(pass));
}

}  // namespace kiln::detail
