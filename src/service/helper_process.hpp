#pragma once

#include <optional>

#include "kiln/compile_service.hpp"
#include "support/socket.hpp"

namespace kiln::detail {

/// The host's handle on one kiln-worker process, the only child process that the service starts.
class HelperProcess {
 public:
  /// Throws `WorkerError` if there is no such program that belongs to this library.
  explicit HelperProcess(const ServiceOptions& options);
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  /// Ends the helper, with all its workers.
  ~HelperProcess();

  /// Has the helper fork a worker with these ends of its channels. False if the helper has gone.
  bool fork_worker(const Channel& jobs, const Channel& control);
  bool has_gone() const;

 private:
  void greet(const ServiceOptions& options, const fs::path& program);
  void end() noexcept;

  Channel channel_{Descriptor{-1}};
  int id_ = 0;
};

/// The host's handle on one worker process.
class WorkerProcess {
 public:
  explicit WorkerProcess(HelperProcess& helper);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  /// Has the helper kill the worker, whatever it is doing.
  ~WorkerProcess() { control_.stop_sending(); }

  const Channel& channel() const { return channel_; }
  /// How the worker ended, once its channel has closed. Nothing if it went with the helper.
  std::optional<std::string> exit_reason(const Tick& tick) const;

 private:
  Channel channel_{Descriptor{-1}};
  Channel control_{Descriptor{-1}};
};

}  // namespace kiln::detail
