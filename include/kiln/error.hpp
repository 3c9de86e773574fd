#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/diagnostic.hpp"

namespace kiln {

/// The base of all that Kiln throws.
class KILN_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call was wrong: a kernel argument, a launch shape, a name or an option.
class KILN_API ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A stencil's text is at fault, or an argument does not fit what the text does with it there.
class KILN_API StencilError : public ArgumentError {
 public:
  StencilError(const std::string& message, int line, int column)
      : ArgumentError{message}, line_{line}, column_{column} {}

  /// Both count from 1, the column in characters.
  int line() const noexcept { return line_; }
  int column() const noexcept { return column_; }

 private:
  int line_;
  int column_;
};

/// A file could not be read or written.
class KILN_API FileError : public Error {
 public:
  using Error::Error;
};

/// Bytes are damaged, or are not what they were said to be.
class KILN_API FormatError : public Error {
 public:
  using Error::Error;
};

/// A CUDA library or a GPU is missing, or the versions found do not fit together.
class KILN_API ToolkitError : public Error {
 public:
  using Error::Error;
};

/// A call to the CUDA driver failed.
class KILN_API DriverError : public Error {
 public:
  DriverError(const std::string& message, int code) : Error{message}, code_{code} {}

  /// The `CUresult`.
  int code() const noexcept { return code_; }

 private:
  int code_;
};

/// A compiler or linker refused its input.
class KILN_API BuildError : public Error {
 public:
  BuildError(const std::string& summary, std::string log, std::vector<std::string> options,
             std::vector<Diagnostic> diagnostics);

  /// The tool's output. It quotes the source, so it need not be valid UTF-8.
  const std::string& log() const noexcept;
  /// The flags that the tool was given.
  const std::vector<std::string>& options() const noexcept;
  const std::vector<Diagnostic>& diagnostics() const noexcept;

 private:
  struct Report;
  std::shared_ptr<const Report> report_;  // Copying an exception must not throw.
};

class KILN_API CompileError : public BuildError {
 public:
  using BuildError::BuildError;
};

class KILN_API LinkError : public BuildError {
 public:
  using BuildError::BuildError;
};

/// A job of a `CompileService` was cancelled.
class KILN_API CancelledError : public Error {
 public:
  using Error::Error;
};

/// The process that ran a job crashed, ran out of memory or could not start.
class KILN_API WorkerError : public Error {
 public:
  using Error::Error;
};

/// A job ran for longer than its limit.
class KILN_API TimeLimitError : public WorkerError {
 public:
  using WorkerError::WorkerError;
};

}  // namespace kiln

#endif
