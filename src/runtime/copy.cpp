#include "kiln/copy.hpp"

#include <algorithm>
#include <bit>

#include "runtime/capture.hpp"
#include "runtime/streams.hpp"
#include "support/bytes.hpp"

namespace kiln::detail {
namespace {

CUdeviceptr address(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

/// Repeats a pattern of 1, 2 or 4 bytes.
void set_words(StreamRef stream, CUdeviceptr to, std::string_view word, std::size_t count) {
  const Driver& api = driver();
  CUresult result{};
  if (word.size() == 4) {
    result = api.cuMemsetD32Async(to, read_at<std::uint32_t>(word, 0), count, stream.handle());
  } else if (word.size() == 2) {
    result = api.cuMemsetD16Async(to, read_at<std::uint16_t>(word, 0), count, stream.handle());
  } else {
    result = api.cuMemsetD8Async(to, read_at<std::uint8_t>(word, 0), count, stream.handle());
  }
  check(result, "fill device memory");
}

}  // namespace

void fail_subspan(std::size_t offset, std::size_t count, std::size_t size) {
  fail("{} elements from {} on do not lie within a span of {}", count, offset, size);
}

void copy(StreamRef stream, const void* from, std::size_t from_count, void* to,
          std::size_t to_count, std::size_t element_size) {
  if (from_count != to_count) {
    fail("cannot copy {} elements to a place for {}; take a subspan of the larger", from_count,
         to_count);
  }
  const std::size_t bytes = to_count * element_size;
  if (bytes == 0 || from == to) {
    return;
  }
  if (address(from) < address(to) + bytes && address(to) < address(from) + bytes) {
    fail("cannot copy between ranges that overlap; go through a third buffer");
  }
  const ContextScope scope{stream.context()};
  check(driver().cuMemcpyAsync(address(to), address(from), bytes, stream.handle()), "copy memory");
  if (const auto graph = graph_resources_of(stream)) {
    graph->keep_pointee(from);
    graph->keep_pointee(to);
  }
}

// The value goes in as immediate words, so no host memory has to outlive the call or a graph.
void fill(StreamRef stream, void* to, std::size_t count, const void* element,
          std::size_t element_size) {
  if (count == 0) {
    return;
  }
  const ContextScope scope{stream.context()};
  if (const auto graph = graph_resources_of(stream)) {
    graph->keep_pointee(to);
  }

  const std::string_view value{static_cast<const char*>(element), element_size};
  const std::size_t bytes = count * element_size;
  // The widest memset, of up to 4 bytes, that the address and the element's size allow.
  const std::size_t word = std::size_t{1} << std::countr_zero(address(to) | element_size | 4U);
  if (value.substr(word) == value.substr(0, element_size - word)) {
    set_words(stream, address(to), value.substr(0, word), bytes / word);
    return;
  }
  // The value is no repeated word. So write one element, and double the filled part by copies.
  for (std::size_t at = 0; at < element_size; at += word) {
    set_words(stream, address(to) + at, value.substr(at, word), 1);
  }
  for (std::size_t done = element_size; done < bytes; done *= 2) {
    check(driver().cuMemcpyAsync(address(to) + done, address(to), std::min(done, bytes - done),
                                 stream.handle()),
          "fill device memory");
  }
}

}  // namespace kiln::detail
