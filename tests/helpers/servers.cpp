#include "helpers/servers.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace kiln::test {
namespace {

using namespace std::chrono_literals;

int listen_on_loopback(int& port) {
  const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener, generic, size) != 0 || ::listen(listener, 8) != 0 ||
      ::getsockname(listener, generic, &size) != 0) {
    throw std::runtime_error{"cannot listen on the loopback interface"};
  }
  port = ntohs(address.sin_port);
  return listener;
}

int free_port() {
  int port = 0;
  ::close(listen_on_loopback(port));
  return port;
}

/// Its parent, or 0 if it is dead.
int parent_of(const std::string& process) {
  std::string line;
  std::getline(std::ifstream{"/proc/" + process + "/stat"}, line);
  const std::size_t end = line.rfind(") ");
  return end == std::string::npos || line[end + 2] == 'Z' ? 0 : std::stoi(line.substr(end + 4));
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

Background::Background(const std::string& command) {
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string line =
      fmt::format("PATH={}:\"$PATH\" exec env {}", quoted(program_folder()), command);
  const std::array<char*, 4> arguments{shell.data(), flag.data(), line.data(), nullptr};
  if (::posix_spawn(&id_, shell.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) {
    throw std::runtime_error{"cannot run " + command};
  }
}

Background::~Background() {
  ::kill(id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

std::vector<int> children_of(int parent) {
  std::vector<int> children;
  for (const auto& entry : fs::directory_iterator{"/proc"}) {
    if (const std::string name = entry.path().filename();
        name.find_first_not_of("0123456789") == std::string::npos && parent_of(name) == parent) {
      children.push_back(std::stoi(name));
    }
  }
  return children;
}

bool is_alive(int process) { return parent_of(std::to_string(process)) != 0; }

RedisServer::RedisServer(const std::string& password) : password_{password}, port_{free_port()} {
  start();
}

void RedisServer::start() {
  process_ = std::make_unique<Background>(
      fmt::format("redis-server --bind 127.0.0.1 --port {} --save '' --dir {} --logfile log "
                  "--requirepass {}",
                  port_, quoted(folder_.path()), quoted(fs::path{password_})));
  if (!eventually([&] { return !is_alive(id()) || ask("ping") == "PONG"; }) || !is_alive(id())) {
    throw std::runtime_error{"redis-server did not start; scripts/test installs it"};
  }
}

std::string RedisServer::url(const std::string& rest) const {
  return fmt::format("redis://{}127.0.0.1:{}{}", password_.empty() ? "" : ":" + password_ + "@",
                     port_, rest);
}

std::string RedisServer::ask(const std::string& command) const {
  const std::string output =
      run(fmt::format("redis-cli -h 127.0.0.1 -p {} {} {}", port_,
                      password_.empty() ? "" : "-a " + quoted(fs::path{password_}), command))
          .output;
  return output.substr(0, output.find_last_not_of('\n') + 1);
}

ScriptedServer::ScriptedServer(std::function<void(const std::string&, const Send&)> answer)
    : listener_{listen_on_loopback(port_)}, thread_{[this, answer = std::move(answer)] {
        const Send send = [&](std::string_view bytes) {
          return ::send(client_, bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
        };
        const auto accept = [&] { return ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC); };
        for (client_ = accept(); client_ >= 0; client_ = accept()) {
          std::string request(1 << 20, '\0');
          for (ssize_t size = 0; (size = ::recv(client_, request.data(), request.size(), 0)) > 0;) {
            ++requests_;
            answer(request.substr(0, static_cast<std::size_t>(size)), send);
          }
          ::close(client_.exchange(-1));
        }
      }} {}

ScriptedServer::~ScriptedServer() {
  ::shutdown(listener_, SHUT_RDWR);
  ::shutdown(client_, SHUT_RDWR);
  thread_.join();
  ::close(listener_);
}

}  // namespace kiln::test
