# Finds the CUDA headers, and sets kiln_cuda_root and the target kiln_cuda_headers. Kiln links no
# CUDA library and needs no nvcc, which FindCUDAToolkit would demand, so NVIDIA's wheels will do.

set(roots "${CUDAToolkit_ROOT}" "$ENV{CUDA_HOME}" "$ENV{CUDA_PATH}" "$ENV{CONDA_PREFIX}")
find_program(KILN_NVCC nvcc HINTS ${roots} PATH_SUFFIXES bin)
if(KILN_NVCC)
  get_filename_component(nvcc_root "${KILN_NVCC}/../.." ABSOLUTE)
  list(APPEND roots "${nvcc_root}")
endif()
list(REMOVE_ITEM roots "")

find_path(KILN_CUDA_INCLUDE_DIR nvJitLink.h
  HINTS ${roots}
  PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
foreach(header cuda.h cudaTypedefs.h nvrtc.h nvJitLink.h)
  if(NOT EXISTS "${KILN_CUDA_INCLUDE_DIR}/${header}")
    unset(KILN_CUDA_INCLUDE_DIR CACHE)
    message(FATAL_ERROR "Kiln needs ${header} from CUDA 12 or 13. Set CUDA_HOME to a toolkit, or "
                        "run scripts/demo, which fetches NVIDIA's wheels.")
  endif()
endforeach()
get_filename_component(kiln_cuda_root "${KILN_CUDA_INCLUDE_DIR}" DIRECTORY)

add_library(kiln_cuda_headers INTERFACE IMPORTED)
target_include_directories(kiln_cuda_headers INTERFACE "${KILN_CUDA_INCLUDE_DIR}")

# Only the demo and the tests use the CUDA runtime.
find_library(KILN_CUDART NAMES cudart_static libcudart.so.13 libcudart.so.12
             HINTS "${kiln_cuda_root}" PATH_SUFFIXES lib64 lib)
add_library(kiln_cudart INTERFACE IMPORTED)
target_link_libraries(kiln_cudart INTERFACE
  kiln_cuda_headers "${KILN_CUDART}" Threads::Threads ${CMAKE_DL_LIBS} rt)
