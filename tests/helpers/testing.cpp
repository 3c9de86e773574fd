#include "helpers/testing.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>

#include "data_files.hpp"

namespace kiln::test {
namespace {

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    ::setenv(name.c_str(), value->c_str(), 1);
  } else {
    ::unsetenv(name.c_str());
  }
}

}  // namespace

ObjectCode compile(const std::string& source, CodeType type, const std::vector<std::string>& names,
                   ProgramOptions options) {
  if (options.arch.empty()) {
    options.arch = "sm_90";
  }
  return Program{source, SourceType::cpp, std::move(options)}.compile(type, names);
}

std::vector<std::string> signatures(const ObjectCode& code) {
  std::vector<std::string> texts;
  for (const KernelInfo& kernel : code.kernels()) {
    texts.push_back(to_string(kernel));
  }
  return texts;
}

std::string read_text(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream{path, std::ios::binary}.rdbuf();
  return text.str();
}

const std::string& test_data(std::string_view name) { return data_files().at(std::string{name}); }

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "kiln test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::runtime_error{"cannot make " + name};
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view bytes) const {
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  std::ofstream{path, std::ios::binary} << bytes;
  return path;
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_{std::move(name)} {
  if (const char* const before = std::getenv(name_.c_str())) {
    before_ = before;
  }
  set_variable(name_, value);
}

ScopedVariable::~ScopedVariable() { set_variable(name_, before_); }

struct CapturedLog::State {
  std::mutex mutex;
  std::vector<std::string> messages;
};

CapturedLog::CapturedLog(LogLevel level) : state_{std::make_shared<State>()} {
  set_log_level(level);
  set_log_handler([state = state_](LogLevel /*level*/, std::string_view message) {
    const std::scoped_lock lock{state->mutex};
    state->messages.emplace_back(message);
  });
}

CapturedLog::~CapturedLog() {
  set_log_handler({});
  set_log_level(LogLevel::warning);
}

std::vector<std::string> CapturedLog::messages() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->messages;
}

int CapturedLog::count(std::string_view text) const {
  return static_cast<int>(std::ranges::count_if(messages(), [&](const std::string& message) {
    return message.find(text) != std::string::npos;
  }));
}

Outcome run(const std::string& command, const fs::path& folder) {
  const TemporaryFolder streams;
  const std::string line =
      fmt::format("cd {} && PATH={}:\"$PATH\" && ({}) >{} 2>{}", quoted(folder),
                  quoted(program_folder()), command, quoted(streams / "1"), quoted(streams / "2"));
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WEXITSTATUS(status), read_text(streams / "1"), read_text(streams / "2")};
}

fs::path program_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

std::string quoted(const fs::path& path) {
  std::string text = "'";
  for (const char c : path.native()) {
    text += c == '\'' ? std::string{"'\\''"} : std::string{c};
  }
  return text + "'";
}

bool has_cuda(int major, int minor) {
  const ToolkitComponent nvrtc = toolkit_info().nvrtc;
  return std::pair{nvrtc.version_major, nvrtc.version_minor} >= std::pair{major, minor};
}

std::string nvcc() {
  const fs::path path = toolkit_info().nvcc.path;
  return path.empty() ? "" : quoted(path);
}

}  // namespace kiln::test
