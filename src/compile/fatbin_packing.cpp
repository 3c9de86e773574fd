#include "compile/fatbin_packing.hpp"

#include <algorithm>

#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "support/file.hpp"
#include "support/text.hpp"
#include "toolkit/nvfatbin.hpp"

namespace kiln::detail {
namespace {

/// The fatbin's bytes. It is not compressed, so that a launch can be checked against the image that
/// will run.
std::string packed_bytes(const std::string& name, const std::vector<CodeData>& images) {
  const NvFatbin& api = nvfatbin();
  const auto check_packing = [&](int result) {
    if (result != 0) {
      fail<ToolkitError>("nvFatbin {} cannot pack {}: {}. It must be as new as the compiler.",
                         api.version.text(), name, api.describe(result));
    }
  };
  const ForkDelay delay;
  const char* option = "-compress=false";
  void* handle = nullptr;
  check_packing(api.create(&handle, &option, 1));
  const std::unique_ptr<void*, int (*)(void**)> destroyer{&handle, api.destroy};
  const std::string file = fs::path{name}.filename();
  for (const CodeData& image : images) {
    const std::string arch = replace_all(image.contents.arch, "sm_", "");
    const std::string& code = image.bytes;
    check_packing(
        image.type == CodeType::ptx
            ? api.add_ptx(handle, code.c_str(), code.size() + 1, arch.c_str(), file.c_str(), "")
            : api.add_cubin(handle, code.data(), code.size(), arch.c_str(), file.c_str()));
  }
  std::size_t size = 0;
  check_packing(api.size(handle, &size));
  std::string bytes(size, '\0');
  check_packing(api.get(handle, bytes.data()));
  return bytes;
}

void add_kernels(const CodeData& image, CodeData& whole) {
  std::vector<KernelInfo>& kernels = whole.contents.kernels;
  for (const KernelInfo& kernel : image.contents.kernels) {
    const auto known = std::ranges::find(kernels, kernel.lowered_name, &KernelInfo::lowered_name);
    if (known == kernels.end()) {
      kernels.push_back(kernel);
    } else if (known->signature != kernel.signature) {
      fail(
          "{}: the parameters of {} differ for {}, in type or size, so one fatbin cannot describe "
          "them",
          whole.name, to_string(kernel), image.contents.arch);
    }
  }
  for (const auto& [expression, symbol] : image.lowered_names) {
    if (whole.lowered_names.try_emplace(expression, symbol).first->second != symbol) {
      fail("{}: {} has another symbol for {}, so one fatbin cannot name it", whole.name, expression,
           image.contents.arch);
    }
  }
}

}  // namespace

CodeData pack_fatbin(const std::string& name, const std::vector<CodeData>& images) {
  CodeData whole{CodeType::fatbin, name, packed_bytes(name, images)};
  whole.contents = read_fatbin(whole.bytes);
  whole.contents.kernels.clear();
  whole.made_by = images.front().made_by;
  for (const CodeData& image : images) {
    add_kernels(image, whole);
    whole.log += contains(whole.log, image.log) ? "" : image.log;
  }
  if (std::ranges::count(images, CodeType::cubin, &CodeData::type) != 1) {
    for (KernelInfo& kernel : whole.contents.kernels) {
      kernel.resources.reset();
    }
  }
  whole.diagnostics = parse_diagnostics(whole.log);
  return whole;
}

}  // namespace kiln::detail
