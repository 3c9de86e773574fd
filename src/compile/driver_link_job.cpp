#include <array>
#include <cstring>

#include "code/code_data.hpp"
#include "compile/link_job.hpp"
#include "compile/target.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {
namespace {

CUjitInputType driver_input_type(CodeType type) {
  switch (type) {
    case CodeType::ptx: return CU_JIT_INPUT_PTX;
    case CodeType::fatbin: return CU_JIT_INPUT_FATBINARY;
    case CodeType::object: return CU_JIT_INPUT_OBJECT;
    case CodeType::library: return CU_JIT_INPUT_LIBRARY;
    default: return CU_JIT_INPUT_CUBIN;
  }
}

/// A `CUjit_target`.
std::size_t target_code(const Target& target) {
  const std::size_t family = target.suffix == "f" ? 0x20000 : 0;
  return static_cast<std::size_t>(target.number) + (target.suffix == "a" ? 0x10000 : family);
}

class DriverLinkJob final : public LinkJob {
 public:
  explicit DriverLinkJob(const LinkerOptions& options) {
    set(CU_JIT_ERROR_LOG_BUFFER, errors_.data());
    set(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, errors_.size() - 1);
    set(CU_JIT_INFO_LOG_BUFFER, notes_.data());
    set(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, notes_.size() - 1);
    set(CU_JIT_TARGET, target_code(resolve_target(options.arch)));
    set(CU_JIT_GENERATE_LINE_INFO, options.line_info && !options.debug ? 1U : 0U);
    set(CU_JIT_GENERATE_DEBUG_INFO, options.debug ? 1U : 0U);
    if (options.max_registers > 0) {
      set(CU_JIT_MAX_REGISTERS, static_cast<std::size_t>(options.max_registers));
    }
    const ContextScope scope{context_};
    check(api_.cuLinkCreate(static_cast<unsigned>(keys_.size()), keys_.data(), values_.data(),
                            &state_),
          "start the driver's linker");
  }

  DriverLinkJob(const DriverLinkJob&) = delete;
  DriverLinkJob& operator=(const DriverLinkJob&) = delete;
  ~DriverLinkJob() override { check_release(api_.cuLinkDestroy(state_), "release a linker"); }

  bool add(const ObjectCode& input) override {
    std::string bytes = data_of(input).bytes;
    const std::size_t terminator = input.type() == CodeType::ptx ? 1 : 0;
    const ContextScope scope{context_};
    result_ =
        api_.cuLinkAddData(state_, driver_input_type(input.type()), bytes.data(),
                           bytes.size() + terminator, input.name().c_str(), 0, nullptr, nullptr);
    return result_ == CUDA_SUCCESS;
  }

  std::optional<std::string> complete(CodeType /*type*/) override {
    void* cubin = nullptr;
    std::size_t size = 0;
    const ContextScope scope{context_};
    result_ = api_.cuLinkComplete(state_, &cubin, &size);
    if (result_ != CUDA_SUCCESS) {
      return std::nullopt;
    }
    return std::string{static_cast<const char*>(cubin), size};
  }

  std::string log() const override {
    const std::string text = std::string{errors_.data()} + notes_.data();
    return result_ != CUDA_SUCCESS && trim(text).empty() ? "error: " + api_.describe(result_)
                                                         : text;
  }

  void* get() const override { return state_; }

 private:
  void set(CUjit_option key, void* value) {
    keys_.push_back(key);
    values_.push_back(value);
  }
  void set(CUjit_option key, std::size_t value) { set(key, std::bit_cast<void*>(value)); }

  const Driver& api_ = driver();
  CUcontext context_ = current_context();
  // The driver writes to all four for as long as the state lives.
  std::array<char, 32768> errors_{};
  std::array<char, 32768> notes_{};
  std::vector<CUjit_option> keys_;
  std::vector<void*> values_;
  CUlinkState state_ = nullptr;
  CUresult result_ = CUDA_SUCCESS;
};

}  // namespace

std::shared_ptr<LinkJob> start_driver_link(const LinkerOptions& options) {
  return std::make_shared<DriverLinkJob>(options);
}

}  // namespace kiln::detail
