#pragma once

#include <array>

#include "kiln/launch_config.hpp"
#include "toolkit/driver.hpp"

namespace kiln::detail {

/// A `LaunchConfig` as the driver takes it.
class NativeConfig {
 public:
  NativeConfig(const LaunchConfig& config, CUstream stream)
      : config_{config.grid.x,
                config.grid.y,
                config.grid.z,
                config.block.x,
                config.block.y,
                config.block.z,
                static_cast<unsigned>(config.shared_memory),
                stream,
                attributes_.data(),
                0} {
    if (const Dim3 cluster = config.cluster_blocks; cluster != Dim3{}) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster.x, cluster.y, cluster.z};
    }
    if (config.cooperative) {
      add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    }
    if (config.dependent) {
      add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
          .programmaticStreamSerializationAllowed = 1;
    }
  }

  NativeConfig(const NativeConfig&) = delete;
  NativeConfig& operator=(const NativeConfig&) = delete;
  ~NativeConfig() = default;

  const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    CUlaunchAttribute& attribute = attributes_[config_.numAttrs++];
    attribute.id = id;
    return attribute.value;
  }

  std::array<CUlaunchAttribute, 3> attributes_{};
  CUlaunchConfig config_;
};

}  // namespace kiln::detail
