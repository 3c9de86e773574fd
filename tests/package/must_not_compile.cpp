// Compiles as it stands, and must not with any one of these macros defined.

#include <kiln/kiln.hpp>
#include <vector>

void use(const kiln::Stream& stream, const kiln::Kernel& kernel,
         const kiln::Buffer<float>& buffer) {
  kiln::launch(stream, {}, kernel, buffer);
#if defined(NULL_STREAM)
  kiln::launch(nullptr, {}, kernel);
#elif defined(ZERO_STREAM)
  kiln::launch(0, {}, kernel);
#elif defined(HOST_VECTOR)
  kiln::launch(stream, {}, kernel, std::vector<float>{});
#elif defined(FLOATING_GRID)
  kiln::launch(stream, {.grid = 2.5}, kernel);
#elif defined(CONVERTING_COPY)
  kiln::copy(stream, std::vector<double>{}, buffer);
#elif defined(TUNED_POINTER)
  kiln::tune(
      stream, kiln::Program{""}, "k", {}, {},
      [](const kiln::Variant&) { return kiln::LaunchConfig{}; }, buffer.data());
#endif
}
