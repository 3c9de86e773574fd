// Failures, the log and the version.

#include <algorithm>

#include "c/abi.hpp"
#include "kiln/log.hpp"
#include "kiln/version.hpp"

namespace kiln::c {
namespace {

/// The exception itself is kept, so that recording a failure allocates nothing.
thread_local std::exception_ptr last_failure;

template <class Exception>
const Exception* last_failure_as() noexcept {
  try {
    if (last_failure) {
      std::rethrow_exception(last_failure);
    }
  } catch (const Exception& error) {
    return &error;
  } catch (...) {
    return nullptr;
  }
  return nullptr;
}

}  // namespace

kiln_status record_failure() noexcept {
  last_failure = std::current_exception();
  return last_failure_as<ArgumentError>()    ? KILN_ERROR_ARGUMENT
         : last_failure_as<CompileError>()   ? KILN_ERROR_COMPILE
         : last_failure_as<LinkError>()      ? KILN_ERROR_LINK
         : last_failure_as<FileError>()      ? KILN_ERROR_FILE
         : last_failure_as<FormatError>()    ? KILN_ERROR_FORMAT
         : last_failure_as<ToolkitError>()   ? KILN_ERROR_TOOLKIT
         : last_failure_as<DriverError>()    ? KILN_ERROR_DRIVER
         : last_failure_as<std::bad_alloc>() ? KILN_ERROR_MEMORY
                                             : KILN_ERROR_OTHER;
}

void refuse(const char* what, const std::string& why_not) {
  throw ArgumentError{what + (" " + why_not)};
}

void check_other_size(const std::size_t* given, std::size_t known, const char* what) {
  constexpr std::size_t max_size = 4096;
  if (*given < known || *given > max_size) {
    refuse(what, "has the size " + std::to_string(*given) + "; set that to its sizeof");
  }
  const std::span bytes{reinterpret_cast<const char*>(given), *given};
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
    refuse(what, "sets fields that this release of Kiln does not know");
  }
}

}  // namespace kiln::c

using namespace kiln;
using namespace kiln::c;

const char* kiln_version() {
  return version().data();
}  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.

const char* kiln_error_message() {
  const auto* const error = last_failure_as<std::exception>();
  return error != nullptr ? error->what() : "";
}

const char* kiln_error_log() {
  const auto* const error = last_failure_as<BuildError>();
  return error != nullptr ? error->log().c_str() : "";
}

int32_t kiln_error_driver_code() {
  const auto* const error = last_failure_as<DriverError>();
  return error != nullptr ? error->code() : 0;
}

kiln_status kiln_set_log_handler(kiln_log_handler handler, void* context) {
  static_assert(static_cast<int>(LogLevel::warning) == KILN_LOG_WARNING);
  return guarded([&] {
    const auto relay = [=](LogLevel level, std::string_view message) {
      handler(static_cast<int32_t>(level), std::string{message}.c_str(), context);
    };
    set_log_handler(handler != nullptr ? LogHandler{relay} : nullptr);
  });
}
