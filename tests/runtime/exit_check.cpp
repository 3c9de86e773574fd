// Leaves one of each object in static storage that predates the driver, and so outlives it.

#include <iostream>
#include <kiln/kiln.hpp>
#include <optional>

namespace {

std::optional<kiln::Stream> stream;
std::optional<kiln::Event> event;
std::optional<kiln::Kernel> kernel;
std::optional<kiln::Graph> graph;
std::optional<kiln::NativeHandle> handle;
kiln::Buffer<int> buffer;
kiln::Buffer<int> spare;
kiln::PinnedBuffer<int> pinned;

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  const kiln::Program program{"__global__ void one(int* out) { *out = 1; }"};
  const kiln::Stream& queue = stream.emplace();
  const kiln::Kernel& one = kernel.emplace(kiln::Module{program.compile()}.kernel("one"));
  handle = program.handle();
  buffer = {queue, 1};
  spare = {queue, 1};
  pinned = kiln::PinnedBuffer<int>{1};
  graph.emplace(kiln::Graph::capture(queue, [&] { kiln::launch(queue, {}, one, buffer); }))
      .launch(queue);
  kiln::copy(queue, buffer, pinned);
  event.emplace(queue).synchronize();
  std::cout << pinned[0] << '\n';
}
