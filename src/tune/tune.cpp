#include "kiln/tune.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "compile/source/source_tree.hpp"
#include "kiln/module.hpp"
#include "tune/search.hpp"
#include "tune/winners.hpp"

namespace kiln {

using namespace detail;

namespace {

constexpr std::size_t max_combinations = 1'000'000;

std::vector<Choice> choices_of(const TuneSpace& space) {
  std::vector<Choice> all;
  std::set<std::string> names;
  std::size_t count = 1;
  for (const auto* const group : {&space.macros, &space.template_arguments, &space.launch}) {
    for (const Choice& choice : *group) {
      if (choice.values.empty() || !names.insert(choice.name).second) {
        fail("the space has {} {}", choice.name,
             choice.values.empty() ? "with no values" : "twice");
      }
      if (count *= choice.values.size(); count > max_combinations) {
        fail("the space has more than {} combinations; tune some of its choices at a time",
             max_combinations);
      }
      all.push_back(choice);
    }
  }
  return all;
}

// The variants that `space` allows. All but the first are shuffled, so that a search that is cut
// short has sampled the whole space.
std::vector<Variant> variants_of(const std::vector<Choice>& choices, const TuneSpace& space) {
  std::vector<Variant> variants;
  for (std::size_t number = 0, rest = 0; rest == 0; ++number) {
    Variant variant;
    rest = number;
    for (const Choice& choice : choices) {
      variant.values.emplace_back(choice.name, choice.values[rest % choice.values.size()]);
      rest /= choice.values.size();
    }
    if (rest == 0 && (!space.allows || space.allows(variant))) {
      variants.push_back(std::move(variant));
    }
  }
  if (variants.empty()) {
    fail("`allows` rules out every variant");
  }
  std::shuffle(variants.begin() + 1, variants.end(), std::mt19937{1});
  return variants;
}

/// The text of a program and of the headers that it names, wherever they lie.
void put_source(ByteWriter& writer, const Program& program) {
  const ProgramOptions& options = program.options();
  const std::vector<std::string> no_names;
  const CompileRequest request{options.name,    program.source(),
                               options.headers, parse_flags(program.flags()),
                               no_names,        CodeType::cubin};
  const Roots roots{options.name, request.flags};
  put_list(writer, SourceTree{request, roots}.files(),
           [](ByteWriter& to, const SourceFile& file) { to.put_string(file.text); });
  put_list(writer, options.defines, put_text);
  put_list(writer, options.extra, put_text);
  put_flag(writer.put(options.max_registers), options.fast_math);
  put_flag(writer, options.debug);
}

std::string problem_of(const Program& program, const std::string& kernel,
                       const std::vector<Choice>& choices, std::uint64_t size) {
  ByteWriter writer;
  put_source(writer.put_string(kernel).put(size_class(size)), program);
  for (const Choice& choice : choices) {
    put_list(writer, choice.values, [&](ByteWriter& to, const Variant::Value& value) {
      to.put_string(to_string(Variant{{{choice.name, value}}}));
    });
  }
  return writer.bytes();
}

/// Makes each variant's code from the program.
class VariantBuilder {
 public:
  VariantBuilder(const Program& program, const std::string& kernel, const TuneSpace& space,
                 Device device)
      : program_{program}, kernel_{kernel}, space_{space}, arch_{device.arch()} {}

  Program program_of(const Variant& variant) const {
    ProgramOptions options = program_.options();
    options.arch = options.arch.empty() ? arch_ : options.arch;
    for (const Choice& macro : space_.macros) {
      std::erase_if(options.defines, [&](const std::string& define) {
        return define.substr(0, define.find('=')) == macro.name;
      });
      options.defines.push_back(macro.name + "=" + variant.text(macro.name));
    }
    return Program{program_.source(), program_.source_type(), std::move(options)};
  }

  std::string name_of(const Variant& variant) const {
    std::string arguments;
    for (const Choice& argument : space_.template_arguments) {
      arguments += (arguments.empty() ? "" : ", ") + variant.text(argument.name);
    }
    return arguments.empty() ? kernel_ : fmt::format("{}<{}>", kernel_, arguments);
  }

  Job job_of(const Variant& variant) const {
    return {program_of(variant), CodeType::cubin, {name_of(variant)}};
  }

  Kernel kernel_of(const Variant& variant, const std::optional<ObjectCode>& code) const {
    return Module{code ? *code : program_of(variant).compile(CodeType::cubin, {name_of(variant)})}
        .kernel(name_of(variant));
  }

 private:
  const Program& program_;
  const std::string& kernel_;
  const TuneSpace& space_;
  std::string arch_;
};

}  // namespace

Tuned tune(StreamRef stream, const Program& program, const std::string& kernel,
           const TuneSpace& space, const TuneOptions& options, const VariantRun& run) {
  if (!run) {
    fail("tune was given no function to run a variant");
  }
  const std::vector<Choice> choices = choices_of(space);
  const VariantBuilder builder{program, kernel, space, stream.device()};
  const WinnerFile file{
      options.directory, stream.device(),
      problem_of(VariantBuilder{program, kernel, {}, stream.device()}.program_of({}), kernel,
                 choices, options.size)};
  if (const auto stored = options.retune ? std::nullopt : file.load();
      stored && (!space.allows || space.allows(stored->variant))) {
    return {stored->variant, builder.kernel_of(stored->variant, std::nullopt), stored->time};
  }

  const auto load = [&](const Variant& variant, const std::optional<ObjectCode>& code) {
    return Runnable{[&, loaded = builder.kernel_of(variant, code)](int /*count*/) {
      run(stream, loaded, variant);
    }};
  };
  std::vector<Trial> trials =
      search(stream,
             {variants_of(choices, space),
              [&](const Variant& each) { return builder.job_of(each); }, load},
             options, kernel);
  const Winner winner{trials.front().variant, trials.front().time.value_or(Milliseconds{})};
  file.store(winner);
  return {winner.variant, builder.kernel_of(winner.variant, std::nullopt), winner.time,
          std::move(trials)};
}

}  // namespace kiln
