#include "picture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

void write_picture(const std::string& path, std::span<const float> field, int width, int height) {
  constexpr std::array<std::array<float, 3>, 5> colours{
      {{0, 0, 10}, {80, 20, 120}, {190, 55, 85}, {250, 140, 10}, {255, 255, 190}}};
  const auto [least, most] = std::ranges::minmax(field);

  std::vector<unsigned char> pixels;
  for (const float value : field) {
    const float place = most > least ? 4 * (value - least) / (most - least) : 0;
    const std::size_t below = std::min<std::size_t>(static_cast<std::size_t>(place), 3);
    for (std::size_t channel = 0; channel < 3; ++channel) {
      pixels.push_back(
          static_cast<unsigned char>(std::lerp(colours[below][channel], colours[below + 1][channel],
                                               place - static_cast<float>(below))));
    }
  }
  if (stbi_write_png(path.c_str(), width, height, 3, pixels.data(), 3 * width) == 0) {
    throw std::runtime_error{"cannot write " + path};
  }
}
