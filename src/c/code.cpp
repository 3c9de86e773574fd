// Programs, code, and the kernels of both.

#include <mutex>

#include "c/abi.hpp"
#include "kiln/linker.hpp"
#include "kiln/module.hpp"
#include "kiln/program.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct kiln_program {
  kiln::Program value;
};

struct kiln_code {
  explicit kiln_code(const kiln::ObjectCode& code) : value{code} {
    for (const kiln::KernelInfo& kernel : code.kernels()) {
      signatures.push_back(to_string(kernel));
    }
  }

  kiln::ObjectCode value;
  std::vector<std::string> signatures;
  std::once_flag is_serialized;
  std::vector<std::byte> serialized;
};
// NOLINTEND(readability-identifier-naming)

namespace kiln::c {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::vector<std::string> texts_of(const kiln_strings& list, const char* what) {
  std::vector<std::string> texts;
  for (const char* const item : required(list.items, list.count, what)) {
    if (item == nullptr) {
      refuse(what, "has an item that is null");
    }
    texts.emplace_back(item);
  }
  return texts;
}

CodeType to_code_type(kiln_code_type type) {
  static_assert(static_cast<int>(CodeType::fatbin) == KILN_FATBIN);
  if (type < KILN_CUBIN || type > KILN_FATBIN) {
    refuse("the type of code",
           "is " + std::to_string(type) + ", which is none of KILN_CUBIN and its kin");
  }
  return static_cast<CodeType>(type);
}

std::optional<Backend> to_backend(const std::string& name) {
  if (name != "nvrtc" && name != "nvcc" && !name.empty()) {
    refuse("backend", "is \"" + name + "\", but must be nvrtc or nvcc");
  }
  return name.empty() ? std::nullopt
                      : std::optional{name == "nvcc" ? Backend::nvcc : Backend::nvrtc};
}

Headers to_headers(const kiln_program_options& given) {
  const auto names = texts_of(given.header_names, "header_names");
  const auto texts = texts_of(given.header_texts, "header_texts");
  if (names.size() != texts.size()) {
    refuse("header_texts", "must have as many items as header_names");
  }
  Headers headers;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (!headers.emplace(names[index], texts[index]).second) {
      refuse("header_names", "has " + names[index] + " twice");
    }
  }
  return headers;
}

template <class Options, class Given>
Options common_options(const Given& given) {
  return {.name = text_of(given.name),
          .arch = text_of(given.arch),
          .fast_math = (given.flags & KILN_OPTION_FAST_MATH) != 0,
          .line_info = (given.flags & KILN_OPTION_LINE_INFO) != 0,
          .debug = (given.flags & KILN_OPTION_DEBUG) != 0,
          .extra = texts_of(given.extra, "extra")};
}

Program make_program(const char* source, const kiln_program_options& given) {
  check_flags(given.flags,
              KILN_OPTION_FAST_MATH | KILN_OPTION_LINE_INFO | KILN_OPTION_DEBUG |
                  KILN_OPTION_RELOCATABLE | KILN_OPTION_WARNINGS_AS_ERRORS |
                  KILN_OPTION_SOURCE_IS_PTX,
              "kiln_program_options");
  auto options = common_options<ProgramOptions>(given);
  options.archs = texts_of(given.archs, "archs");
  options.backend = to_backend(text_of(given.backend));
  options.standard = given.standard != 0 ? given.standard : options.standard;
  const auto folders = texts_of(given.include_paths, "include_paths");
  options.include_paths.assign(folders.begin(), folders.end());
  options.defines = texts_of(given.defines, "defines");
  options.headers = to_headers(given);
  options.relocatable = (given.flags & KILN_OPTION_RELOCATABLE) != 0;
  options.warnings_as_errors = (given.flags & KILN_OPTION_WARNINGS_AS_ERRORS) != 0;
  return Program{source,
                 (given.flags & KILN_OPTION_SOURCE_IS_PTX) != 0 ? SourceType::ptx : SourceType::cpp,
                 std::move(options)};
}

Linker make_linker(std::span<kiln_code* const> inputs, const kiln_linker_options& given) {
  check_flags(given.flags,
              KILN_OPTION_FAST_MATH | KILN_OPTION_LINE_INFO | KILN_OPTION_DEBUG | KILN_OPTION_LTO,
              "kiln_linker_options");
  auto options = common_options<LinkerOptions>(given);
  options.lto = (given.flags & KILN_OPTION_LTO) != 0;
  options.kernels_used = texts_of(given.kernels_used, "kernels_used");
  std::vector<ObjectCode> codes;
  for (const kiln_code* const input : inputs) {
    codes.push_back(required(input, "an input")->value);
  }
  return Linker{std::move(codes), std::move(options)};
}

template <class Options>
Options read_or_default(const Options* given, const char* what) {
  return given != nullptr ? read_sized(given, what) : Options{};
}

}  // namespace
}  // namespace kiln::c

using namespace kiln;
using namespace kiln::c;

void kiln_program_release(kiln_program* program) { delete program; }

void kiln_code_release(kiln_code* code) { delete code; }

void kiln_kernel_release(kiln_kernel* kernel) { delete kernel; }

kiln_status kiln_program_create(const char* source, const kiln_program_options* options,
                                kiln_program** program) {
  return create_handle(program, [&] {
    return make_program(required(source, "the source"),
                        read_or_default(options, "kiln_program_options"));
  });
}

kiln_status kiln_compile(const kiln_program* program, kiln_code_type type,
                         const char* const* name_expressions, size_t count, kiln_code** code) {
  return create_handle(code, [&] {
    return required(program, "the program")
        ->value.compile(to_code_type(type),
                        texts_of({name_expressions, count}, "name_expressions"));
  });
}

kiln_status kiln_link(kiln_code* const* inputs, size_t count, const kiln_linker_options* options,
                      kiln_code_type type, kiln_code** code) {
  return create_handle(code, [&] {
    return make_linker(required(inputs, count, "inputs"),
                       read_or_default(options, "kiln_linker_options"))
        .link(to_code_type(type));
  });
}

kiln_status kiln_code_save(const kiln_code* code, const char* path) {
  return guarded([&] { required(code, "the code")->value.save(required(path, "the path")); });
}

kiln_status kiln_code_serialize(kiln_code* code, const void** bytes, size_t* size) {
  return guarded([&] {
    *required(bytes, "the place for the bytes") = nullptr;
    *required(size, "the place for the size") = 0;
    std::call_once(required(code, "the code")->is_serialized,
                   [&] { code->serialized = code->value.serialize(); });
    *bytes = code->serialized.data();
    *size = code->serialized.size();
  });
}

kiln_status kiln_code_from_file(const char* path, kiln_code** code) {
  return create_handle(code, [&] { return ObjectCode::from_file(required(path, "the path")); });
}

kiln_status kiln_code_from_bytes(const void* bytes, size_t size, kiln_code** code) {
  return create_handle(code, [&] {
    return ObjectCode::from_bytes(required(static_cast<const std::byte*>(bytes), size, "bytes"));
  });
}

const void* kiln_code_bytes(const kiln_code* code, size_t* size) {
  const auto bytes = code != nullptr ? code->value.bytes() : std::span<const std::byte>{};
  if (size != nullptr) {
    *size = bytes.size();
  }
  return bytes.data();
}

const char* kiln_code_log(const kiln_code* code) {
  return code != nullptr ? code->value.log().c_str() : nullptr;
}

size_t kiln_code_kernel_count(const kiln_code* code) {
  return code != nullptr ? code->signatures.size() : 0;
}

const char* kiln_code_kernel_signature(const kiln_code* code, size_t index) {
  return index < kiln_code_kernel_count(code) ? code->signatures[index].c_str() : nullptr;
}

kiln_status kiln_program_kernel(const kiln_program* program, const char* name,
                                kiln_kernel** kernel) {
  return create_handle(kernel, [&] {
    return required(program, "the program")->value.kernel(required(name, "the name"));
  });
}

kiln_status kiln_code_kernel(const kiln_code* code, const char* name, kiln_kernel** kernel) {
  return create_handle(kernel, [&] {
    return detail::shared_module(required(code, "the code")->value)
        .kernel(required(name, "the name"));
  });
}

kiln_status kiln_kernel_variable(const kiln_kernel* kernel, void* stream, const char* name,
                                 void** address, size_t* size) {
  return guarded([&] {
    *required(address, "the place for the address") = nullptr;
    *required(size, "the place for the size") = 0;
    const auto bytes =
        required(kernel, "the kernel")
            ->value.module()
            .variable<std::byte>(static_cast<CUstream_st*>(stream), required(name, "the name"));
    *address = bytes.data();
    *size = bytes.size();
  });
}
