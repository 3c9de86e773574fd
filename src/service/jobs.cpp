#include "service/jobs.hpp"

#include "code/code_format.hpp"
#include "compile/link_inputs.hpp"

namespace kiln::detail {
namespace {

// A new option fails to compile here until it is listed.
void for_each_option(auto& options, auto visit)
  requires std::same_as<std::remove_cvref_t<decltype(options)>, ProgramOptions>
{
  auto& [name, arch, standard, include_paths, defines, headers, fast_math, relocatable, line_info,
         debug, max_registers, warnings_as_errors, extra, cache, backend, archs] = options;
  visit(name, arch, standard, include_paths, defines, headers, fast_math, relocatable, line_info,
        debug, max_registers, warnings_as_errors, extra, backend, archs);
}

void for_each_option(auto& options, auto visit)
  requires std::same_as<std::remove_cvref_t<decltype(options)>, LinkerOptions>
{
  auto& [name, arch, lto, kernels_used, drop_unused_variables, fast_math, line_info, debug,
         max_registers, backend, extra, cache] = options;
  visit(name, arch, lto, kernels_used, drop_unused_variables, fast_math, line_info, debug,
        max_registers, backend, extra);
}

struct FieldWriter {
  void put(bool flag) const { put_flag(writer, flag); }
  void put(int number) const { writer.put(number); }
  void put(const std::string& text) const { writer.put_string(text); }
  void put(const fs::path& path) const { put(path.native()); }
  void put(const std::optional<Backend>& backend) const {
    put(backend.has_value());
    writer.put(backend.value_or(Backend::nvrtc));
  }
  void put(const Headers::value_type& header) const {
    writer.put_string(header.first).put_string(header.second);
  }
  void put(const ObjectCode& code) const { put(encode_code(data_of(code))); }
  void put(const auto& list) const {
    put_list(writer, list, [this](ByteWriter& /*writer*/, const auto& item) { this->put(item); });
  }
  void operator()(const auto&... values) const { (put(values), ...); }

  ByteWriter& writer;
};

struct FieldReader {
  void get(bool& flag) const { flag = get_flag(reader); }
  void get(int& number) const { number = reader.get<int>(); }
  void get(std::string& text) const { text = reader.get_string(); }
  void get(std::optional<Backend>& backend) const {
    const bool is_set = get_flag(reader);
    const Backend value = reader.get_enum(Backend::nvcc);
    backend = is_set ? std::optional{value} : std::nullopt;
  }
  void get(Headers& headers) const {
    const auto pairs = get_list(
        reader, [](ByteReader& from) { return std::pair{get_text(from), get_text(from)}; });
    headers.insert(pairs.begin(), pairs.end());
  }
  void get(auto& texts) const {
    const std::vector<std::string> list = get_list(reader, get_text);
    texts.assign(list.begin(), list.end());
  }
  void operator()(auto&... values) const { (get(values), ...); }

  ByteReader& reader;
};

template <class Options>
Options with_arch(Options options, const std::vector<ObjectCode>& inputs) {
  options.arch = arch_for(inputs, options.arch);
  return options;
}

}  // namespace

Job with_target(const Job& job) {
  if (const auto* const program = std::get_if<Program>(&job.producer)) {
    if (!program->options().archs.empty()) {
      return job;
    }
    const bool is_ptx = program->source_type() == SourceType::ptx;
    const auto inputs = is_ptx ? linker_for_ptx(*program).inputs() : std::vector<ObjectCode>{};
    return {
        Program{program->source(), program->source_type(), with_arch(program->options(), inputs)},
        job.type, job.name_expressions};
  }
  const auto& linker = std::get<Linker>(job.producer);
  return {Linker{linker.inputs(), with_arch(linker.options(), linker.inputs())}, job.type};
}

bool needs_driver(const Job& job) {
  return std::visit([](const auto& each) { return each.backend(); }, job.producer) ==
         Backend::driver;
}

std::shared_ptr<Tiers> tiers_of(const Job& job) {
  return std::visit([](const auto& each) { return tiers_of(each.options().cache); }, job.producer);
}

DebugPaths keep_for_debuggers(const Job& job, Tiers& cache) {
  const auto* const program = std::get_if<Program>(&job.producer);
  return program != nullptr ? keep_for_debuggers(*program, cache) : DebugPaths{};
}

std::shared_ptr<Task> make_task(const Job& job, const DebugPaths& debug_paths) {
  const auto* const program = std::get_if<Program>(&job.producer);
  return program != nullptr ? make_task(*program, job.type, job.name_expressions, debug_paths)
                            : make_task(std::get<Linker>(job.producer), job.type);
}

ObjectCode conclude(const Job& job, const Task& task, CodeData code, CacheOrigin origin) {
  task.finish(code);
  const ObjectCode result = make_object_code(std::move(code), origin);
  if (const auto* const program = std::get_if<Program>(&job.producer)) {
    check_result(*program, job.name_expressions, result);
  }
  return result;
}

void put_job(ByteWriter& writer, const Job& job) {
  const FieldWriter put{writer.put(job.type)};
  const auto* const program = std::get_if<Program>(&job.producer);
  put(program != nullptr);
  if (program != nullptr) {
    for_each_option(program->options(), put);
    put(program->source(), job.name_expressions);
    writer.put(program->source_type());
  } else {
    for_each_option(std::get<Linker>(job.producer).options(), put);
    put(std::get<Linker>(job.producer).inputs());
  }
}

Job get_job(ByteReader& reader) {
  const CodeType type = reader.get_enum(CodeType::library);
  const FieldReader get{reader};
  if (get_flag(reader)) {
    ProgramOptions options;
    std::string source;
    std::vector<std::string> names;
    for_each_option(options, get);
    get(source, names);
    return {Program{std::move(source), reader.get_enum(SourceType::ptx), std::move(options)}, type,
            std::move(names)};
  }
  LinkerOptions options;
  for_each_option(options, get);
  const auto get_code = [](ByteReader& from) {
    return make_object_code(decode_code(from.get_string()));
  };
  return {Linker{get_list(reader, get_code), std::move(options)}, type};
}

}  // namespace kiln::detail
