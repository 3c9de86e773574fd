#pragma once

#include <string>

namespace kiln::test {

/// A CUDA file that mixes host and device declarations. Its array `facts` holds the sizes and
/// constants that they lead to. About one in five has a fault for which nvcc refuses it.
std::string random_program(unsigned seed);

}  // namespace kiln::test
