#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kiln/linker.hpp"

namespace kiln::detail {

/// One link, by nvJitLink or by the driver.
class LinkJob {
 public:
  LinkJob() = default;
  LinkJob(const LinkJob&) = delete;
  LinkJob& operator=(const LinkJob&) = delete;
  virtual ~LinkJob() = default;

  /// False if the input was refused.
  virtual bool add(const ObjectCode& input) = 0;
  /// Nothing if the link failed.
  virtual std::optional<std::string> complete(CodeType type) = 0;
  virtual std::string log() const = 0;
  /// The back end's own object.
  virtual void* get() const = 0;
};

/// Throws `LinkError` if a flag is refused.
std::shared_ptr<LinkJob> start_nvjitlink(const std::vector<std::string>& flags);
std::shared_ptr<LinkJob> start_driver_link(const LinkerOptions& options);

}  // namespace kiln::detail
