#include "compile/source/stand_ins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compile/source/lexer.hpp"
#include "embedded_kernels.hpp"
#include "support/immortal.hpp"
#include "support/text.hpp"
#include "toolkit/nvrtc.hpp"

namespace kiln::detail {
namespace {

/// Those whose file in kernels/std/ has the header's own name.
constexpr std::string_view c_headers =
    "cassert cfloat cinttypes climits cmath cstdarg cstddef cstdint cstdio cstdlib cstring ctime";
constexpr std::string_view cpp_headers =
    "algorithm array bit bitset complex concepts functional iterator limits memory new numbers "
    "numeric optional ratio span tuple type_traits utility variant";
/// Either NVRTC has what these declare built in, or only host code can use it.
constexpr std::string_view empty_headers =
    "initializer_list stdalign.h cstdalign stdbool.h cstdbool iso646.h any atomic cctype cerrno "
    "cfenv chrono clocale condition_variable csignal ctype.h deque errno.h exception fenv.h "
    "filesystem forward_list fstream future iomanip ios iosfwd iostream istream list locale map "
    "mutex ostream queue random regex set signal.h sstream stack stdexcept string string_view "
    "strings.h sys/time.h system_error thread typeinfo unistd.h unordered_map unordered_set "
    "valarray vector thrust/detail/complex/stream.h";

constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"sys/types.h", "sys_types"},
    {"memory.h", "cstring"},
    {"malloc.h", "cstdlib"},
    {"cub/cub.cuh", "cub"},
    {"cuda/std/cstdint", "libcudacxx_cstdint"},
    {"cuda_awbarrier_helpers.h", "awbarrier_helpers"},
    {"cuda_pipeline_helpers.h", "pipeline_helpers"},
    {"thrust/complex.h", "thrust_complex"},
});

/// What nvcc includes unasked.
constexpr std::string_view implicit_headers =
    "climits math_macros sys_types cstddef cstdlib cstdio cstring ctime cmath type_traits utility "
    "limits algorithm";

template <class Visit>
void for_each_name(std::string_view names, Visit visit) {
  while (!names.empty()) {
    visit(take_until(names, ' '));
  }
}

const std::string& text_of(std::string_view name) {
  return embedded_kernels().at(fmt::format("std/{}.cuh", name));
}

std::string inclusion(std::string_view name) {
  return fmt::format("#include <{}{}>\n", stand_in_prefix, name);
}

// Up to CUDA 12.5 libcu++ includes its own parts by standard names, and so gets the stand-ins.
void forward_to_libcudacxx(Headers& headers) {
  for (auto& [name, text] : headers) {
    if (name.find_first_of("/.") == std::string::npos) {
      text.insert(0, fmt::format("#if defined(__cuda_std__) && __has_include(<cuda/std/{0}>)\n"
                                 "#include <cuda/std/detail/libcxx/include/{0}>\n#endif\n",
                                 name));
    }
  }
}

Headers make_stand_ins() {
  Headers headers;
  for (const auto& [path, text] : embedded_kernels()) {
    if (std::string_view name = path; consume(name, "std/")) {
      headers.emplace(fmt::format("{}{}", stand_in_prefix, take_until(name, '.')), text);
    } else if (path.starts_with("kiln/")) {
      headers.emplace(path, text);
    }
  }
  for_each_name(c_headers, [&](std::string_view name) {
    headers.emplace(name, inclusion(name));
    headers.emplace(fmt::format("{}.h", name.substr(1)), inclusion(name));
  });
  for_each_name(cpp_headers,
                [&](std::string_view name) { headers.emplace(name, inclusion(name)); });
  for_each_name(empty_headers, [&](std::string_view name) { headers.emplace(name, ""); });
  for (const auto& [name, file] : other_names) {
    headers.emplace(name, inclusion(file));
  }
  if (nvrtc().version < CudaVersion{12, 6}) {
    forward_to_libcudacxx(headers);
    headers.emplace("features.h", "");  // It wants that wherever `__linux__` is defined.
  }
  return headers;
}

/// What an implicit header declares, read from its text.
struct Implicit {
  std::string_view name;
  std::vector<std::string_view> globals{};
  std::set<std::string_view> in_std{};
};

Implicit read_implicit(std::string_view name) {
  Implicit header{name};
  std::array<std::string_view, 2> before{};
  bool in_typedef = false;
  bool in_namespace = false;
  for_each_token(text_of(name), [&](std::string_view token) {
    const bool is_listed = before[1].starts_with("__KILN_") && before[0] == "(";
    const std::string_view type = token == ";" && in_typedef ? before[0] : "";
    if (is_listed || (in_namespace && (before[0] == "struct" || before[0] == "class"))) {
      header.in_std.insert(token);
    } else if (in_namespace && !type.empty()) {
      header.in_std.insert(type);
    } else if (before[0] == "define" || !type.empty()) {
      header.globals.push_back(type.empty() ? token : type);
    }
    in_typedef = token == "typedef" || (in_typedef && token != ";");
    in_namespace = in_namespace || token == "namespace";
    before = {token, before[0]};
  });
  return header;
}

struct Tables {
  Tables() {
    for_each_name(implicit_headers,
                  [&](std::string_view name) { implicit.push_back(read_implicit(name)); });
  }

  Headers headers = make_stand_ins();
  std::vector<Implicit> implicit;
};

/// A header lists `is_same` for `is_same_v`, and `sqrt` for `sqrtf`.
bool declares_in_std(const Implicit& header, std::string_view name) {
  const std::size_t suffix = name.ends_with("_v") || name.ends_with("_t") ? 2 : 1;
  return header.in_std.contains(name) ||
         ((suffix == 2 || name.ends_with('f')) &&
          header.in_std.contains(name.substr(0, name.size() - suffix)));
}

bool is_needed(const Implicit& header, const Vocabulary& vocabulary) {
  const auto needs = [&](std::string_view name) { return vocabulary.needs(name); };
  const auto declares = [&](std::string_view name) { return declares_in_std(header, name); };
  // Names such as `min` and `count` are too common to pay for <algorithm>.
  const bool bare = vocabulary.uses_namespace_std() && header.name != "algorithm";
  return std::ranges::any_of(header.globals, needs) ||
         (!vocabulary.opens_namespace_std() &&
          std::ranges::any_of(vocabulary.from_std(), declares)) ||
         (bare && std::ranges::any_of(header.in_std, needs));
}

std::string platform_macros(const Vocabulary& vocabulary) {
#ifdef __aarch64__
  const std::string_view host = "#define __aarch64__ 1\n";
#else
  const std::string_view host = "#define __x86_64__ 1\n#define __amd64__ 1\n";
#endif
  std::string text;
  for (std::string_view lines : {std::string_view{text_of("platform")}, host}) {
    while (!lines.empty()) {
      const std::string_view line = take_until(lines, '\n');
      std::string_view rest = line;
      const std::string_view macro = consume(rest, "#define ") ? take_word(rest) : "";
      std::string_view mentioned = macro;
      consume(mentioned, "__KILN");
      if (vocabulary.needs(mentioned)) {
        text += fmt::format("#ifndef {0}\n{1}\n#elif !defined({2})\n#define {2} {0}\n#endif\n",
                            mentioned, line, macro);
      }
    }
  }
  return text;
}

}  // namespace

const Headers& stand_ins() { return immortal<Tables>().headers; }

std::string make_prelude(const Vocabulary& vocabulary, bool with_maths) {
  std::string text = platform_macros(vocabulary);
  for (const Implicit& header : immortal<Tables>().implicit) {
    if (is_needed(header, vocabulary) || (with_maths && header.name == "cmath")) {
      text += inclusion(header.name);
    }
  }
  for_each_name(
      "cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion cudaGraphLaunch "
      "cudaGraphSetConditional cudaGetCurrentGraphExec",
      [&](std::string_view name) {
        text += vocabulary.needs(name) ? inclusion("device_runtime") : "";
      });
  return text;
}

bool is_renamed_macro(std::string_view word) { return word == "__GNUC__" || word == "__NVCC__"; }

}  // namespace kiln::detail
