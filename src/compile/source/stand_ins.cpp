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

/// The C and C++ headers whose stand-in in kernels/std/ has the header's own name.
constexpr std::string_view c_headers =
    "cassert cfloat cinttypes climits cmath cstdarg cstddef cstdint cstdio cstdlib cstring ctime";
constexpr std::string_view cpp_headers =
    "algorithm array bit bitset complex concepts functional iterator limits memory new numbers "
    "numeric optional ratio span tuple type_traits utility variant";
/// Only host code can use what these declare, so their classes are left incomplete.
constexpr std::string_view host_cpp_headers =
    "any atomic barrier charconv chrono codecvt condition_variable deque exception execution "
    "filesystem format forward_list fstream future iomanip ios iosfwd iostream istream latch list "
    "locale map memory_resource mutex ostream queue random regex semaphore set shared_mutex "
    "sstream stack stdexcept stop_token streambuf string string_view syncstream system_error "
    "thread "
    "typeindex typeinfo unordered_map unordered_set valarray vector";
/// Either NVRTC has what these declare built in, or only host code can use it.
constexpr std::string_view empty_headers =
    "initializer_list stdalign.h cstdalign stdbool.h cstdbool iso646.h ciso646 cctype cerrno cfenv "
    "clocale csetjmp csignal cwchar cwctype alloca.h arpa/inet.h ctype.h cxxabi.h dirent.h dlfcn.h "
    "err.h errno.h execinfo.h fcntl.h fenv.h getopt.h glob.h libgen.h locale.h netdb.h "
    "netinet/in.h omp.h poll.h pthread.h pwd.h regex.h sched.h semaphore.h setjmp.h signal.h "
    "strings.h "
    "sys/file.h sys/ioctl.h sys/ipc.h sys/mman.h sys/resource.h sys/select.h sys/shm.h "
    "sys/socket.h sys/stat.h sys/syscall.h sys/sysinfo.h sys/time.h sys/timeb.h sys/times.h "
    "sys/un.h "
    "sys/utsname.h sys/wait.h syslog.h termios.h unistd.h wchar.h wctype.h "
    "cuda_profiler_api.h nvToolsExt.h nvtx3/nvToolsExt.h thrust/detail/complex/stream.h";
/// These define macros alone, and so may be included anywhere.
constexpr std::string_view macro_headers = "cassert cfloat climits";

constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"sys/types.h", "sys_types"},
    {"memory.h", "cstring"},
    {"malloc.h", "cstdlib"},
    {"cub/cub.cuh", "cub"},
    {"cuda/std/cstdint", "libcudacxx_cstdint"},
    {"cuda/std/ctime", "libcudacxx_ctime"},
    {"cuda_stdint.h", "cstdint"},
    {"cuda_awbarrier_helpers.h", "awbarrier_helpers"},
    {"cuda_pipeline_helpers.h", "pipeline_helpers"},
    {"thrust/complex.h", "thrust_complex"},
});

/// What nvcc includes unasked.
constexpr std::string_view implicit_headers =
    "gnu climits math_macros sys_types cstddef cstdlib cstdio cstring ctime cmath type_traits "
    "utility limits algorithm";

template <class Visit>
void for_each_name(std::string_view names, Visit visit) {
  while (!names.empty()) {
    visit(take_until(names, ' '));
  }
}

const std::string& text_of(std::string_view name) {
  return embedded_kernels().at(fmt::format("std/{}.cuh", name));
}

/// The text of a header with a standard name, which includes the stand-in `name`. It restores C++
/// linkage, as C headers are often included inside `extern "C"`.
std::string forwarding_header(std::string_view name) {
  const std::string inclusion = StandIn{name}.inclusion();
  return is_among(name, macro_headers)
             ? inclusion
             : fmt::format("#pragma once\nextern \"C++\" {{\n{}}}\n", inclusion);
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
    headers.emplace(name, forwarding_header(name));
    headers.emplace(fmt::format("{}.h", name.substr(1)), forwarding_header(name));
  });
  for_each_name(cpp_headers,
                [&](std::string_view name) { headers.emplace(name, forwarding_header(name)); });
  for_each_name(host_cpp_headers, [&](std::string_view name) {
    headers.emplace(name, forwarding_header("host_classes"));
  });
  for_each_name(empty_headers, [&](std::string_view name) { headers.emplace(name, ""); });
  for (const auto& [name, file] : other_names) {
    headers.emplace(name, forwarding_header(file));
  }
  if (nvrtc().version < CudaVersion{12, 6}) {
    forward_to_libcudacxx(headers);
    headers.emplace("features.h", "");  // It wants that wherever `__linux__` is defined.
  }
  return headers;
}

StandIn read_stand_in(std::string_view name) {
  StandIn header{name, is_among(name, implicit_headers),
                 contains(text_of(name), "<__kiln/libcudacxx>")};
  std::array<std::string_view, 2> before{};
  bool in_typedef = false;
  bool in_namespace = false;
  for_each_token(text_of(name), [&](std::string_view token) {
    const bool is_listed = before[1].starts_with("__KILN_") && before[0] == "(";
    const std::string_view type = token == ";" && in_typedef ? before[0] : "";
    if (is_listed || (in_namespace && (before[0] == "struct" || before[0] == "class"))) {
      header.in_std.insert(token);
    } else if (!type.empty()) {
      (in_namespace ? header.in_std : header.types).insert(type);
    } else if (before[0] == "define") {
      header.macros.insert(token);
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
                  [&](std::string_view name) { declaring.push_back(read_stand_in(name)); });
    for_each_name(cpp_headers, [&](std::string_view name) {
      if (!is_among(name, implicit_headers)) {
        declaring.push_back(read_stand_in(name));
      }
    });
  }

  Headers headers = make_stand_ins();
  std::vector<StandIn> declaring;
};

}  // namespace

// A header lists `is_same` for `is_same_v`, and `sqrt` for `sqrtf`.
bool StandIn::declares_in_std(std::string_view word) const {
  const std::size_t suffix = word.ends_with("_v") || word.ends_with("_t") ? 2 : 1;
  return in_std.contains(word) || ((suffix == 2 || word.ends_with('f')) &&
                                   in_std.contains(word.substr(0, word.size() - suffix)));
}

std::string StandIn::inclusion() const {
  return fmt::format("#include <{}{}>\n", stand_in_prefix, name);
}

const Headers& stand_ins() { return immortal<Tables>().headers; }

const std::vector<StandIn>& declaring_stand_ins() { return immortal<Tables>().declaring; }

std::string_view platform_definitions() { return text_of("platform"); }

bool is_cpp_header(std::string_view name) {
  return is_among(name, cpp_headers) || is_among(name, host_cpp_headers);
}

bool is_thrust_algorithm_header(std::string_view name) {
  return consume(name, "thrust/") && !name.starts_with("detail/") &&
         !is_among(name, "complex.h pair.h tuple.h version.h");
}

bool is_renamed_macro(std::string_view word) { return word == "__GNUC__" || word == "__NVCC__"; }

}  // namespace kiln::detail
