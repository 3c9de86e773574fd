#include "toolkit/packages.hpp"

#include "support/text.hpp"

namespace kiln::detail {

std::string how_to_install(std::string_view part, CudaVersion version) {
  const std::string_view stem = part == "cudart" ? "runtime" : part;
  return fmt::format("the package nvidia-{}{}{} has it: pip install \"cuda-toolkit[{}]=={}.*\"",
                     is_among(part, "cccl crt cudart nvcc nvrtc") ? "cuda-" : "", stem,
                     version.major == 12 ? "-cu12" : "", part, version.text());
}

std::string_view part_with_header(std::string_view header, CudaVersion version) {
  const std::string_view folder = contains(header, "/") ? header.substr(0, header.find('/')) : "";
  if (!folder.empty() && is_among(folder, "cuda nv cub thrust")) {
    return "cccl";
  }
  if (folder == "crt") {
    return version.major == 12 ? "nvcc" : "crt";
  }
  for (const std::string_view library : {"curand", "cublas", "cufft", "cusparse", "cusolver"}) {
    if (header.starts_with(library) &&
        is_among(header.substr(library.size()), ".h _kernel.h _v2.h _api.h Lt.h Xt.h Dn.h Sp.h")) {
      return library;
    }
  }
  const bool is_runtimes =
      folder == "cooperative_groups" ||
      is_among(header,
               "cooperative_groups.h cuComplex.h cuda.h cuda_awbarrier.h cuda_bf16.h cuda_fp16.h "
               "cuda_fp4.h cuda_fp6.h cuda_fp8.h cuda_pipeline.h cuda_runtime.h "
               "cuda_runtime_api.h driver_types.h math_constants.h mma.h vector_types.h");
  return is_runtimes ? "cudart" : "";
}

}  // namespace kiln::detail
