#include "service/messages.hpp"

#include <algorithm>
#include <array>

#include "code/code_format.hpp"
#include "kiln/version.hpp"
#include "support/immortal.hpp"
#include "support/shared_library.hpp"

namespace kiln::detail {
namespace {

enum class ReportKind : std::uint8_t { started, log_line, product, error, mismatch };
enum class ErrorKind : std::uint8_t {
  compile,
  link,
  argument,
  file,
  format,
  toolkit,
  time_limit,
  worker,
  other
};

template <class... Classes>
std::ptrdiff_t first_match(const std::exception& error) {
  const std::array matches{(dynamic_cast<const Classes*>(&error) != nullptr)...};
  return std::ranges::find(matches, true) - matches.begin();
}

ErrorKind kind_of(const std::exception& error) {
  return static_cast<ErrorKind>(
      first_match<CompileError, LinkError, ArgumentError, FileError, FormatError, ToolkitError,
                  TimeLimitError, WorkerError>(error));
}

void put_error(ByteWriter& writer, const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const BuildError& error) {
    // Its message is the summary, and then what any such error with no summary says.
    const std::string_view message = error.what();
    const BuildError bare{"", error.log(), error.options(), {}};
    writer.put(kind_of(error))
        .put_string(message.substr(0, message.size() - std::string_view{bare.what()}.size()))
        .put_string(error.log());
    put_list(writer, error.options(), put_text);
    put_list(writer, error.diagnostics(), put_diagnostic);
  } catch (const std::exception& error) {
    writer.put(kind_of(error)).put_string(error.what());
  }
}

template <class Class>
std::exception_ptr get_build_error(const std::string& summary, ByteReader& reader) {
  return std::make_exception_ptr(Class{summary, get_text(reader), get_list(reader, get_text),
                                       get_list(reader, get_diagnostic)});
}

std::exception_ptr get_error(ByteReader& reader) {
  const ErrorKind kind = reader.get_enum(ErrorKind::other);
  const std::string text = get_text(reader);
  switch (kind) {
    case ErrorKind::compile: return get_build_error<CompileError>(text, reader);
    case ErrorKind::link: return get_build_error<LinkError>(text, reader);
    case ErrorKind::argument: return std::make_exception_ptr(ArgumentError{text});
    case ErrorKind::file: return std::make_exception_ptr(FileError{text});
    case ErrorKind::format: return std::make_exception_ptr(FormatError{text});
    case ErrorKind::toolkit: return std::make_exception_ptr(ToolkitError{text});
    case ErrorKind::time_limit: return std::make_exception_ptr(TimeLimitError{text});
    case ErrorKind::worker: return std::make_exception_ptr(WorkerError{text});
    case ErrorKind::other: break;
  }
  return std::make_exception_ptr(Error{text});
}

}  // namespace

const std::string& protocol_identity() {
  return once(
      [] { return fmt::format("kiln {} {}", version(), hash(own_library_identity()).hex()); });
}

std::string HelperSettings::encode() const {
  ByteWriter writer;
  put_list(writer.put(host), library_folders,
           [](ByteWriter& to, const fs::path& folder) { to.put_string(folder.native()); });
  return writer.put(max_precompiled_size).put(max_worker_memory).bytes();
}

HelperSettings HelperSettings::decode(std::string_view message) {
  ByteReader reader{message};
  return {reader.get<int>(),
          get_list(reader, [](ByteReader& from) { return fs::path{from.get_string()}; }),
          reader.get<std::uint64_t>(), reader.get<std::uint64_t>()};
}

std::string WorkerRequest::encode() const {
  ByteWriter writer;
  put_job(writer, job);
  put_list(writer, debug_paths, [](ByteWriter& to, const auto& path) {
    to.put_string(path.first).put_string(path.second);
  });
  return writer.put_string(folder.native()).put(key).put(log_level).bytes();
}

WorkerRequest WorkerRequest::decode(std::string_view message) {
  ByteReader reader{message};
  Job job = get_job(reader);
  const auto paths =
      get_list(reader, [](ByteReader& from) { return std::pair{get_text(from), get_text(from)}; });
  return {std::move(job),
          {paths.begin(), paths.end()},
          reader.get_string(),
          reader.get<Digest>(),
          reader.get_enum(LogLevel::off)};
}

std::string encode_report(const Report& report) {
  ByteWriter writer;
  writer.put(static_cast<ReportKind>(report.index()));
  if (const auto* const line = std::get_if<LogLine>(&report)) {
    writer.put(line->level).put_string(line->text);
  } else if (const auto* const product = std::get_if<TaskResult>(&report)) {
    writer.put_string(encode_code(product->code)).put_string(product->variant.value_or(""));
  } else if (const auto* const error = std::get_if<std::exception_ptr>(&report)) {
    put_error(writer, *error);
  }
  return writer.bytes();
}

Report decode_report(std::string_view message) {
  ByteReader reader{message};
  switch (reader.get_enum(ReportKind::mismatch)) {
    case ReportKind::started: return Started{};
    case ReportKind::log_line: return LogLine{reader.get_enum(LogLevel::warning), get_text(reader)};
    case ReportKind::error: return get_error(reader);
    case ReportKind::mismatch: return ToolkitMismatch{};
    case ReportKind::product: break;
  }
  CodeData code = decode_code(reader.get_string());
  const std::string variant = get_text(reader);
  return TaskResult{std::move(code), variant.empty() ? std::nullopt : std::optional{variant}};
}

}  // namespace kiln::detail
