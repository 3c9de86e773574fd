#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "helpers/testing.hpp"

namespace kiln::test {

/// Whether `condition` comes true within half a minute.
bool eventually(const std::function<bool()>& condition);

/// A program in the background, killed at the end.
class Background {
 public:
  /// It runs a shell command, with this build's programs first on the `PATH`.
  explicit Background(const std::string& command);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  int id() const { return id_; }

 private:
  int id_ = 0;
};

/// The living processes whose parent is `parent`.
std::vector<int> children_of(int parent);
bool is_alive(int process);

/// A real redis-server on a free port of the loopback interface.
class RedisServer {
 public:
  explicit RedisServer(const std::string& password = {});

  /// `rest` follows the port.
  std::string url(const std::string& rest = {}) const;
  int port() const { return port_; }
  int id() const { return process_->id(); }
  /// What redis-cli prints for a command, without the last line end.
  std::string ask(const std::string& command) const;
  void start();
  void stop() { process_.reset(); }

 private:
  TemporaryFolder folder_;
  std::string password_;
  int port_;
  std::unique_ptr<Background> process_;
};

/// Listens on a free port of the loopback interface, and answers as it is told.
class ScriptedServer {
 public:
  using Send = std::function<bool(std::string_view)>;

  explicit ScriptedServer(std::function<void(const std::string& request, const Send& send)> answer);
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer();

  int port() const { return port_; }
  int requests() const { return requests_; }

 private:
  int port_ = 0;
  int listener_;
  std::atomic<int> client_{-1};
  std::atomic<int> requests_{0};
  std::thread thread_;
};

}  // namespace kiln::test
