#pragma once

#include <span>
#include <string>

/// Writes a PNG of a field in C order, from black at its least value to pale yellow at its most.
void write_picture(const std::string& path, std::span<const float> field, int width, int height);
