#include <algorithm>
#include <bit>
#include <cstring>

#include "fake_driver/state.hpp"

namespace fake {
namespace {

char* pointer(CUdeviceptr address) { return std::bit_cast<char*>(address); }

CUresult allocate(CUdeviceptr* address, std::size_t size) {
  track(1);
  return give(address, std::bit_cast<CUdeviceptr>(new char[size]));
}

CUresult release(CUdeviceptr address, CUstream stream) {
  track(-1);
  record().freed_on[pointer(address)] = stream;
  delete[] pointer(address);
  return CUDA_SUCCESS;
}

template <class Word>
void define_memset(const char* name) {
  in_context(name, [](CUdeviceptr address, Word word, std::size_t count, CUstream) {
    if (address % sizeof(Word) != 0) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    std::fill_n(std::bit_cast<Word*>(address), count, word);
    return CUDA_SUCCESS;
  });
}

}  // namespace

void define_memory() {
  in_context("cuMemAlloc",
             [](CUdeviceptr* address, std::size_t size) { return allocate(address, size); });
  in_context("cuMemAllocAsync", [](CUdeviceptr* address, std::size_t size, CUstream) {
    return allocate(address, size);
  });
  in_context("cuMemHostAlloc", [](CUdeviceptr* address, std::size_t size, unsigned) {
    return allocate(address, size);
  });
  in_context("cuMemFree", [](CUdeviceptr address) { return release(address, nullptr); });
  in_context("cuMemFreeHost", [](CUdeviceptr address) { return release(address, nullptr); });
  in_context("cuMemFreeAsync",
             [](CUdeviceptr address, CUstream stream) { return release(address, stream); });
  in_context("cuMemcpyAsync", [](CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream) {
    std::memcpy(pointer(to), pointer(from), size);
    return CUDA_SUCCESS;
  });
  define_memset<unsigned char>("cuMemsetD8Async");
  define_memset<unsigned short>("cuMemsetD16Async");
  define_memset<unsigned>("cuMemsetD32Async");
}

}  // namespace fake
