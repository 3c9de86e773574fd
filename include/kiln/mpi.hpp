#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

// All of Kiln's use of MPI is in this header, so it is compiled against the MPI that you have.

#include <mpi.h>
#if defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

#include <array>

#include "kiln/kiln.hpp"

namespace kiln::detail {

/// It has a communicator of its own, so that its messages meet no others.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MPI_Comm communicator) {
    if (!is_running() || communicator == MPI_COMM_NULL) {
      throw ArgumentError{"a Domain needs a communicator, between MPI_Init and MPI_Finalize"};
    }
    check(MPI_Comm_dup(communicator, &own_));
    check(MPI_Comm_rank(own_, &rank));
    check(MPI_Comm_size(own_, &ranks));
    MPI_Comm node = MPI_COMM_NULL;
    check(MPI_Comm_split_type(own_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node));
    check(MPI_Comm_rank(node, &rank_in_node));
    check(MPI_Comm_free(&node));
#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
    takes_device_memory = MPIX_Query_cuda_support() == 1;
#endif
  }

  ~MpiTransport() override {
    if (is_running()) {
      MPI_Comm_free(&own_);
    }
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    std::vector<MPI_Request> requests(sends.size() + receives.size());
    MPI_Request* request = requests.data();
    for (const Message& each : receives) {
      check(MPI_Irecv(each.data, each.bytes, MPI_BYTE, each.rank, each.tag, own_, request++));
    }
    for (const Message& each : sends) {
      check(MPI_Isend(each.data, each.bytes, MPI_BYTE, each.rank, each.tag, own_, request++));
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  }

  void merge(std::span<std::uint64_t> words) override {
    check(MPI_Allreduce(MPI_IN_PLACE, words.data(), static_cast<int>(words.size()), MPI_UINT64_T,
                        MPI_BOR, own_));
  }

 private:
  static bool is_running() noexcept {
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    return has_begun != 0 && has_ended == 0;
  }

  static void check(int result) {
    if (result != MPI_SUCCESS) {
      std::array<char, MPI_MAX_ERROR_STRING> text{};
      int length = 0;
      MPI_Error_string(result, text.data(), &length);
      throw Error{std::string{"MPI failed: "} + text.data()};
    }
  }

  MPI_Comm own_ = MPI_COMM_NULL;
};

}  // namespace kiln::detail

namespace kiln::mpi {

/// One grid, cut into a block for each rank of a communicator.
class Domain : public BasicDomain {
 public:
  /// Collective. It makes this rank's device the thread's current one.
  Domain(MPI_Comm communicator, const Extents& grid, const DomainOptions& options = {})
      : BasicDomain{std::make_shared<detail::MpiTransport>(communicator), grid, options} {}
};

}  // namespace kiln::mpi

#endif
