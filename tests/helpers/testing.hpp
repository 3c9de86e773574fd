#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <kiln/kiln.hpp>
#include <optional>
#include <string>
#include <vector>

/// Expects the statement to throw an `Exception` whose message holds `text`.
#define EXPECT_ERROR(Exception, text, ...) \
  EXPECT_THAT([&] { __VA_ARGS__; }, ::testing::ThrowsMessage<Exception>(::testing::HasSubstr(text)))

#define SKIP_WITHOUT_NVCC()           \
  if (::kiln::test::nvcc().empty()) { \
    GTEST_SKIP() << "needs nvcc";     \
  }

#define SKIP_WITHOUT_NVFATBIN()                 \
  if (!::kiln::toolkit_info().nvfatbin.found) { \
    GTEST_SKIP() << "needs nvFatbin";           \
  }

/// For tests of what the address and thread sanitizers themselves change.
#define SKIP_UNDER_SANITIZER(reason) \
  if (::kiln::test::is_sanitized) {  \
    GTEST_SKIP() << (reason);        \
  }

namespace kiln::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// Compiles C++, for sm_90 unless the options say otherwise.
ObjectCode compile(const std::string& source, CodeType type = CodeType::cubin,
                   const std::vector<std::string>& names = {}, ProgramOptions options = {});

/// Each kernel as `to_string` gives it.
std::vector<std::string> signatures(const ObjectCode& code);

std::string read_text(const fs::path& path);

/// A file of tests/data.
const std::string& test_data(std::string_view name);

/// A new folder, with a space in its name, that is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  /// Makes the folders on the way too.
  fs::path write(const fs::path& name, std::string_view bytes) const;

 private:
  fs::path path_;
};

/// Sets or unsets an environment variable for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

/// Collects Kiln's log for as long as it lives.
class CapturedLog {
 public:
  explicit CapturedLog(LogLevel level = LogLevel::debug);
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog();

  std::vector<std::string> messages() const;
  /// How many messages hold `text`.
  int count(std::string_view text) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

/// Runs a shell command in `folder`, with this build's programs first on the `PATH`.
Outcome run(const std::string& command, const fs::path& folder = ".");

/// The folder of this build's programs.
fs::path program_folder();

/// `path`, quoted for the shell.
std::string quoted(const fs::path& path);

/// Whether the loaded NVRTC is of that version or a later one.
bool has_cuda(int major, int minor);

/// The nvcc of the loaded NVRTC's toolkit, quoted for the shell, or empty if it has none.
std::string nvcc();

}  // namespace kiln::test
