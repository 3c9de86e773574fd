#pragma once

#include <optional>

#include "kiln/compile_service.hpp"
#include "support/socket.hpp"

namespace kiln::detail {

/// The host's end of one run of kiln-worker, which is the only child that the service gives it.
class HelperProcess {
 public:
  /// Throws `WorkerError` if there is no such program that belongs to this library.
  explicit HelperProcess(const ServiceOptions& options);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  /// Ends it, with all its workers.
  ~HelperProcess();

  /// Has it fork a worker with these ends. False if it has gone.
  bool fork_worker(const Channel& jobs, const Channel& lifeline);
  bool has_gone() const;

 private:
  void greet(const ServiceOptions& options, const fs::path& program);
  void end() noexcept;

  Channel channel_{Descriptor{-1}};
  int id_ = 0;
};

/// The host's end of one worker.
class WorkerProcess {
 public:
  explicit WorkerProcess(HelperProcess& helper);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  /// Has it killed, whatever it is doing.
  ~WorkerProcess() { lifeline_.stop_sending(); }

  const Channel& channel() const { return channel_; }
  /// Once its channel has closed: how it ended. Nothing if it went with the helper.
  std::optional<std::string> fate(const Tick& tick) const;

 private:
  Channel channel_{Descriptor{-1}};
  Channel lifeline_{Descriptor{-1}};
};

}  // namespace kiln::detail
