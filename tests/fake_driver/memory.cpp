#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <new>

#include "fake_driver/state.hpp"

struct CUmemPoolHandle_st {
  std::map<int, cuuint64_t> attributes;
};

namespace fake {
namespace {

char* pointer(CUdeviceptr address) { return std::bit_cast<char*>(address); }

struct Block {
  std::size_t size;
  CUmemorytype type;
  int device;
};

// Never destroyed, as Kiln may still call at exit.
auto& blocks = *new std::map<CUdeviceptr, Block>;
auto& pools = *new std::deque<CUmemPoolHandle_st>;

CUresult allocate(CUdeviceptr* address, std::size_t size,
                  CUmemorytype type = CU_MEMORYTYPE_DEVICE) {
  std::size_t total = size;
  for (const auto& [start, block] : blocks) {
    total += block.type == CU_MEMORYTYPE_DEVICE ? block.size : 0;
  }
  if (type == CU_MEMORYTYPE_DEVICE && total > record().device_memory) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  track(1);
  *address = std::bit_cast<CUdeviceptr>(::operator new(size, std::align_val_t{256}));
  blocks[*address] = {size, type, current_context()->device};
  return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address, CUstream stream) {
  track(-1);
  record().freed_on[pointer(address)] = stream;
  blocks.erase(address);
  ::operator delete(pointer(address), std::align_val_t{256});
  return CUDA_SUCCESS;
}

CUresult get_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto after = blocks.upper_bound(address);
  if (after == blocks.begin() ||
      address >= std::prev(after)->first + std::prev(after)->second.size) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Block& block = std::prev(after)->second;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return give(static_cast<CUmemorytype*>(value), block.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return give(static_cast<CUdeviceptr*>(value), address);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(static_cast<int*>(value), block.device);
    default: return give(static_cast<int*>(value), 0);
  }
}

void define_pools() {
  anywhere("cuMemPoolCreate", [](CUmemoryPool* pool, const CUmemPoolProps*) {
    return give(pool, &pools.emplace_back());
  });
  anywhere("cuMemPoolSetAttribute",
           [](CUmemoryPool pool, CUmemPool_attribute which, cuuint64_t* value) {
             return give(&pool->attributes[which], *value);
           });
  anywhere("cuMemPoolGetAttribute",
           [](CUmemoryPool pool, CUmemPool_attribute which, cuuint64_t* value) {
             return give(value, pool->attributes[which]);
           });
  anywhere("cuMemPoolTrimTo", [](CUmemoryPool, std::size_t) { return CUDA_SUCCESS; });
  in_context("cuMemAllocFromPoolAsync", [](CUdeviceptr* address, std::size_t size, CUmemoryPool,
                                           CUstream) { return allocate(address, size); });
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
  define_pools();
  anywhere("cuPointerGetAttribute",
           [](void* value, CUpointer_attribute attribute, CUdeviceptr address) {
             return get_attribute(value, attribute, address);
           });
  // A descriptor is its address, and ones.
  in_context("cuTensorMapEncodeTiled",
             [](std::array<std::uint64_t, 16>* map, int, unsigned, void* address, const void*,
                const void*, const void*, const void*, int, int, int, int) {
               map->fill(~std::uint64_t{0});
               return give(map->data(), std::bit_cast<std::uint64_t>(address));
             });
  in_context("cuMemHostAlloc", [](CUdeviceptr* address, std::size_t size, unsigned) {
    return allocate(address, size, CU_MEMORYTYPE_HOST);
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
