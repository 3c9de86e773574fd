#include "fusion/back_end.hpp"

#include <fmt/core.h>

#include <optional>

#include "fusion_kernels.hpp"

namespace fusion {
namespace {

using kiln::CodeType;

constexpr std::size_t block = 256;

std::size_t length_of(const Expression& expression) {
  std::optional<std::size_t> length;
  for (const auto& operand : expression.operands) {
    if (const auto* const array = std::get_if<Array>(&operand)) {
      if (length.value_or(array->size()) != array->size()) {
        throw std::invalid_argument{"the arrays of an expression differ in length"};
      }
      length = array->size();
    }
  }
  return length.value_or(1);
}

}  // namespace

std::string BackEnd::spell(const Expression& expression) {
  std::string text = expression.text;
  for (std::size_t index = 0; index < expression.operands.size(); ++index) {
    const bool is_array = std::holds_alternative<Array>(expression.operands[index]);
    text.replace(text.find('$'), 1, fmt::format("x{}{}", index, is_array ? "[i]" : ""));
  }
  return text;
}

kiln::Program BackEnd::program(const std::string& file, std::vector<std::string> defines) const {
  kiln::ProgramOptions options = options_;
  options.name = file;
  options.defines = std::move(defines);
  return kiln::Program{fusion_kernels().at(file), kiln::SourceType::cpp, std::move(options)};
}

kiln::Program BackEnd::map_program(const std::string& expression) const {
  std::string parameters;
  for (int index = 0; expression.find(fmt::format("x{}", index)) != std::string::npos; ++index) {
    const bool is_array = expression.find(fmt::format("x{}[", index)) != std::string::npos;
    parameters += fmt::format(", {} x{}", is_array ? "const float*" : "float", index);
  }
  return program("map.cu", {"PARAMETERS=" + parameters, "VALUE=" + expression});
}

kiln::Linker BackEnd::linker(const kiln::ObjectCode& reduction,
                             const kiln::ObjectCode& combine) const {
  return kiln::Linker{{reduction, combine},
                      {.arch = options_.arch,
                       .kernels_used = {"reduce"},
                       .drop_unused_variables = true,
                       .cache = options_.cache}};
}

kiln::ObjectCode BackEnd::code_of(const std::string& expression) const {
  return map_program(expression).compile();
}

kiln::ObjectCode BackEnd::code_of(const Operator& combine) const {
  return linker(program("reduce.cu").compile(CodeType::ltoir),
                program("operator.cu", {"COMBINE=" + combine.text}).compile(CodeType::ltoir))
      .link();
}

void BackEnd::warm_up(const std::vector<std::string>& expressions,
                      const std::vector<Operator>& operators) {
  const kiln::CompileService service;
  // The slowest job goes first, as every link waits for it.
  const kiln::CodeFuture reduction =
      service.compile(program("reduce.cu"), CodeType::ltoir, {}, {.priority = 1});
  std::vector<kiln::Job> batch;
  batch.reserve(operators.size() + expressions.size());
  for (const Operator& combine : operators) {
    batch.emplace_back(program("operator.cu", {"COMBINE=" + combine.text}), CodeType::ltoir);
  }
  for (const std::string& expression : expressions) {
    batch.emplace_back(map_program(expression));
  }
  std::vector<kiln::CodeFuture> results = service.submit(batch);
  for (std::size_t index = 0; index < operators.size(); ++index) {
    results[index] = service.link(linker(reduction.get(), results[index].get()));
  }
  for (const kiln::CodeFuture& result : results) {
    result.get();
  }
}

template <class Make>
const kiln::Kernel& BackEnd::kernel(const std::string& name, const std::string& text, Make make) {
  auto loaded = kernels_.find({name, text});
  if (loaded == kernels_.end()) {
    loaded = kernels_.emplace(std::pair{name, text}, kiln::Module{make()}.kernel(name)).first;
  }
  return loaded->second;
}

Array BackEnd::evaluate(kiln::StreamRef stream, const Expression& expression) {
  const std::string text = spell(expression);
  const Array result{stream, length_of(expression)};
  kiln::ArgumentList arguments;
  arguments.add(result).add(result.size());
  for (const auto& operand : expression.operands) {
    std::visit([&](const auto& value) { arguments.add(value); }, operand);
  }
  kiln::launch(stream, {.grid = (result.size() + block - 1) / block, .block = block},
               kernel("map", text, [&] { return code_of(text); }), arguments);
  return result;
}

float BackEnd::reduce(kiln::StreamRef stream, const Expression& expression,
                      const Operator& combine) {
  const kiln::Kernel& pass = kernel("reduce", combine.text, [&] { return code_of(combine); });
  const Array values = evaluate(stream, expression);
  const Array partial{stream, 1024};
  const Array result{stream, 1};
  kiln::launch(stream, {.grid = partial.size(), .block = block}, pass, values, values.size(),
               combine.identity, partial);
  kiln::launch(stream, {.block = block}, pass, partial, partial.size(), combine.identity, result);
  return result.to_vector(stream).front();
}

}  // namespace fusion
