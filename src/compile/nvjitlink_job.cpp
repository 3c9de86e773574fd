#include "code/code_data.hpp"
#include "compile/compiler_use.hpp"
#include "compile/diagnostics.hpp"
#include "compile/link_job.hpp"
#include "support/text.hpp"
#include "toolkit/nvjitlink.hpp"

namespace kiln::detail {
namespace {

nvJitLinkInputType input_type(CodeType type) {
  switch (type) {
    case CodeType::cubin: return NVJITLINK_INPUT_CUBIN;
    case CodeType::ptx: return NVJITLINK_INPUT_PTX;
    case CodeType::ltoir: return NVJITLINK_INPUT_LTOIR;
    case CodeType::fatbin: return NVJITLINK_INPUT_FATBIN;
    case CodeType::object: return NVJITLINK_INPUT_OBJECT;
    case CodeType::library: break;
  }
  return NVJITLINK_INPUT_LIBRARY;
}

// Later calls report success after an earlier one has failed, so each one is checked.
class NvJitLinkJob final : public LinkJob {
 public:
  NvJitLinkJob() = default;
  NvJitLinkJob(const NvJitLinkJob&) = delete;
  NvJitLinkJob& operator=(const NvJitLinkJob&) = delete;
  ~NvJitLinkJob() override {
    if (handle_ != nullptr && !has_lost_compilers()) {
      const ForkDelay delay;
      api_.nvJitLinkDestroy(&handle_);
    }
  }

  bool start(const std::vector<std::string>& flags) {
    auto pointers = c_strings(flags);
    return succeeded(api_.nvJitLinkCreate(&handle_, static_cast<std::uint32_t>(pointers.size()),
                                          pointers.data()));
  }

  bool add(const ObjectCode& input) override {
    const std::string& bytes = data_of(inputs_.emplace_back(input)).bytes;
    const std::size_t terminator = input.type() == CodeType::ptx ? 1 : 0;
    return succeeded(api_.nvJitLinkAddData(handle_, input_type(input.type()), bytes.c_str(),
                                           bytes.size() + terminator, input.name().c_str()));
  }

  std::optional<std::string> complete(CodeType type) override {
    if (!succeeded(api_.nvJitLinkComplete(handle_))) {
      return std::nullopt;
    }
    return type == CodeType::ptx
               ? fetch_text(api_.nvJitLinkGetLinkedPtxSize, api_.nvJitLinkGetLinkedPtx)
               : fetch(api_.nvJitLinkGetLinkedCubinSize, api_.nvJitLinkGetLinkedCubin);
  }

  std::string log() const override {
    const std::string text =
        fetch_text(api_.nvJitLinkGetErrorLogSize, api_.nvJitLinkGetErrorLog).value_or("") +
        fetch_text(api_.nvJitLinkGetInfoLogSize, api_.nvJitLinkGetInfoLog).value_or("");
    if (result_ != NVJITLINK_SUCCESS && contains(text, ": finish") &&
        !contains(text, "error   :")) {
      return text + "\nnote: this version of nvJitLink has printed the cause to stderr";
    }
    const bool silent = result_ != NVJITLINK_SUCCESS && trim(text).empty();
    return silent ? fmt::format("error: nvJitLink gave code {}", static_cast<int>(result_)) : text;
  }

  void* get() const override { return handle_; }

 private:
  bool succeeded(nvJitLinkResult result) {
    result_ = result;
    return result == NVJITLINK_SUCCESS;
  }

  template <class GetSize, class Get>
  std::optional<std::string> fetch(GetSize get_size, Get get_bytes) const {
    std::size_t size = 0;
    if (handle_ == nullptr || get_size(handle_, &size) != NVJITLINK_SUCCESS || size == 0) {
      return std::nullopt;
    }
    std::string bytes(size, '\0');
    return get_bytes(handle_, bytes.data()) == NVJITLINK_SUCCESS ? std::optional{bytes}
                                                                 : std::nullopt;
  }

  template <class GetSize, class Get>
  std::optional<std::string> fetch_text(GetSize get_size, Get get_bytes) const {
    auto text = fetch(get_size, get_bytes);
    if (text) {
      text->resize(text->find_last_not_of('\0') + 1);
    }
    return text;
  }

  const NvJitLink& api_ = nvjitlink();
  nvJitLinkHandle handle_ = nullptr;
  nvJitLinkResult result_ = NVJITLINK_SUCCESS;
  std::vector<ObjectCode> inputs_;  // nvJitLink may read these until the link completes.
};

}  // namespace

std::shared_ptr<LinkJob> start_nvjitlink(const std::vector<std::string>& flags) {
  const auto job = std::make_shared<NvJitLinkJob>();
  if (!job->start(flags)) {
    throw LinkError{"nvJitLink refuses its options", job->log(), flags,
                    parse_diagnostics(job->log())};
  }
  return job;
}

}  // namespace kiln::detail
