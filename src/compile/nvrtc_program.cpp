#include "compile/nvrtc_program.hpp"

#include "compile/compiler_use.hpp"
#include "support/text.hpp"
#include "toolkit/report.hpp"

namespace kiln::detail {
namespace {

void check(nvrtcResult result, std::string_view action) {
  if (result != NVRTC_SUCCESS) {
    fail<Error>("NVRTC cannot {}: {}", action, nvrtc().nvrtcGetErrorString(result));
  }
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  check(get_size(program, &size), "size its output");
  std::string bytes(size, '\0');
  if (size > 0) {
    check(get(program, bytes.data()), "give its output");
  }
  return bytes;
}

std::string without_terminator(std::string text) {
  text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

NvrtcProgram::NvrtcProgram(const std::string& source, const std::string& name,
                           const Headers& headers) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [header, text] : headers) {
    names.push_back(header.c_str());
    texts.push_back(text.c_str());
  }
  check(nvrtc().nvrtcCreateProgram(&program_, source.c_str(), name.c_str(),
                                   static_cast<int>(names.size()), texts.data(), names.data()),
        "take the program");
}

NvrtcProgram::~NvrtcProgram() {
  if (!has_lost_compilers()) {
    const ForkDelay delay;
    Loaded<Nvrtc>::instance().find()->nvrtcDestroyProgram(&program_);
  }
}

void NvrtcProgram::add_name_expression(const std::string& expression) {
  check(nvrtc().nvrtcAddNameExpression(program_, expression.c_str()), "take a name expression");
}

bool NvrtcProgram::compile(const std::vector<std::string>& flags) {
  const auto pointers = c_strings(flags);
  const nvrtcResult result =
      nvrtc().nvrtcCompileProgram(program_, static_cast<int>(pointers.size()), pointers.data());
  if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE) {
    fail_with_versions(trim(log()), "Install the libnvrtc-builtins that came with this NVRTC.");
  }
  // A run that only preprocesses counts as a failed compile.
  if (result != NVRTC_SUCCESS && result != NVRTC_ERROR_COMPILATION && trim(log()).empty()) {
    check(result, "compile");
  }
  return result == NVRTC_SUCCESS;
}

std::string NvrtcProgram::log() const {
  return without_terminator(
      fetch(program_, nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog));
}

std::string NvrtcProgram::code(CodeType type) const {
  const Nvrtc& api = nvrtc();
  if (type == CodeType::ptx) {
    return without_terminator(fetch(program_, api.nvrtcGetPTXSize, api.nvrtcGetPTX));
  }
  return type == CodeType::cubin ? fetch(program_, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                                 : fetch(program_, api.nvrtcGetLTOIRSize, api.nvrtcGetLTOIR);
}

std::string NvrtcProgram::lowered_name(const std::string& expression) const {
  const char* name = nullptr;
  check(nvrtc().nvrtcGetLoweredName(program_, expression.c_str(), &name), "lower " + expression);
  return name;
}

}  // namespace kiln::detail
