#include "code/code_format.hpp"

#include "support/bytes.hpp"
#include "support/envelope.hpp"

namespace kiln::detail {
namespace {

constexpr Format code_format{"KILNCODE", 3};

void put_type(ByteWriter& writer, const Type& type) {
  writer.put(type.kind).put_size(type.size).put_string(type.name);
}

Type get_type(ByteReader& reader) {
  return {reader.get_enum(TypeKind::integer_or_pointer), reader.get_size(), get_text(reader)};
}

void put_parameter(ByteWriter& writer, const Parameter& parameter) {
  writer.put_string(parameter.name);
  put_type(writer, parameter.type);
  put_type(writer, parameter.pointee);
  put_flag(writer, parameter.read_only);
}

Parameter get_parameter(ByteReader& reader) {
  return {get_text(reader), get_type(reader), get_type(reader), get_flag(reader)};
}

void put_kernel(ByteWriter& writer, const KernelInfo& kernel) {
  writer.put_string(kernel.name).put_string(kernel.lowered_name);
  put_list(writer, kernel.signature.parameters, put_parameter);
  put_flag(writer, kernel.resources.has_value());
  if (const auto& used = kernel.resources) {
    writer.put<std::int32_t>(used->registers);
    writer.put_size(used->shared_memory).put_size(used->local_memory);
  }
}

KernelInfo get_kernel(ByteReader& reader) {
  KernelInfo kernel{get_text(reader), get_text(reader), {get_list(reader, get_parameter)}};
  if (get_flag(reader)) {
    kernel.resources = Resources{reader.get<std::int32_t>(), reader.get_size(), reader.get_size()};
  }
  return kernel;
}

void put_name(ByteWriter& writer, const LoweredNames::value_type& name) {
  writer.put_string(name.first).put_string(name.second);
}

std::pair<std::string, std::string> get_name(ByteReader& reader) {
  return {get_text(reader), get_text(reader)};
}

}  // namespace

void put_diagnostic(ByteWriter& writer, const Diagnostic& diagnostic) {
  writer.put_string(diagnostic.file).put<std::int32_t>(diagnostic.line);
  writer.put(diagnostic.severity).put_string(diagnostic.message);
}

Diagnostic get_diagnostic(ByteReader& reader) {
  return {get_text(reader), reader.get<std::int32_t>(), reader.get_enum(Severity::error),
          get_text(reader)};
}

bool is_saved_code(std::string_view bytes) { return bytes.starts_with(code_format.magic); }

std::string encode_code(const CodeData& data) {
  ByteWriter writer;
  writer.put(data.type).put_string(data.name).put_string(data.bytes);
  writer.put_string(data.contents.arch);
  put_list(writer, data.contents.kernels, put_kernel);
  put_list(writer, data.contents.variables, put_text);
  put_list(writer, data.lowered_names, put_name);
  writer.put_string(data.log);
  put_list(writer, data.diagnostics, put_diagnostic);
  put_flag(writer, data.made_by.has_value());
  writer.put(data.made_by.value_or(Backend::nvrtc));
  writer.put_size(data.contents.state_size);
  for (const KernelInfo& kernel : data.contents.kernels) {
    for (const Parameter& parameter : kernel.signature.parameters) {
      writer.put_size(parameter.pointee_alignment);
    }
  }
  return seal(code_format, writer.bytes());
}

CodeData decode_code(std::string_view bytes) {
  ByteReader reader{unseal(code_format, bytes)};
  CodeData data{reader.get_enum(CodeType::library), get_text(reader), get_text(reader)};
  data.contents = {get_text(reader), get_list(reader, get_kernel), get_list(reader, get_text)};
  const auto names = get_list(reader, get_name);
  data.lowered_names.insert(names.begin(), names.end());
  data.log = get_text(reader);
  data.diagnostics = get_list(reader, get_diagnostic);
  const auto version = version_of(code_format, bytes);
  if (version >= 2) {
    const bool is_known = get_flag(reader);
    const Backend backend = reader.get_enum(Backend::nvcc);
    data.made_by = is_known ? std::optional{backend} : std::nullopt;
  }
  if (version < 3) {
    data.contents.state_size = data.contents.variables.size();  // Any of them may be written.
    return data;
  }
  data.contents.state_size = reader.get_size();
  for (KernelInfo& kernel : data.contents.kernels) {
    for (Parameter& parameter : kernel.signature.parameters) {
      parameter.pointee_alignment = reader.get_size();
    }
  }
  return data;
}

}  // namespace kiln::detail
