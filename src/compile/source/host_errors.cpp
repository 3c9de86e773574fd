#include "compile/source/host_errors.hpp"

#include <fmt/core.h>

#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view c_library =
    " CLOCK_MONOTONIC CLOCK_REALTIME FILE SEEK_END SEEK_SET abort access aligned_alloc atexit atof "
    "atoi atol atoll bsearch calloc clock_gettime close difftime div drand48 errno exit fclose "
    "feof "
    "ferror fflush fgetc fgets fopen fprintf fputc fputs fread fscanf fseek ftell fwrite getchar "
    "getenv getopt getpid gettimeofday isalnum isalpha isdigit isspace localtime memchr memcmp "
    "memmove optarg perror posix_memalign putchar puts qsort rand random read realloc remove "
    "rewind "
    "scanf sleep snprintf sprintf srand srand48 sscanf stderr stdin stdout strcat strchr strcmp "
    "strcpy strdup strerror strftime strlen strncmp strncpy strrchr strstr strtod strtof strtok "
    "strtol strtoll strtoul strtoull system time timespec timeval tolower toupper usleep vfprintf "
    "vprintf vsnprintf write ";

}  // namespace

bool refuses_host_code(const Diagnostic& diagnostic) {
  return contains(diagnostic.message, " in JIT mode");
}

bool refuses_host_function(const Diagnostic& diagnostic) {
  return refuses_host_code(diagnostic) && diagnostic.message.starts_with("A function");
}

bool refuses_host_variable(const Diagnostic& diagnostic) {
  return refuses_host_code(diagnostic) && contains(diagnostic.message, "host variable");
}

bool uses_host_variable(const Diagnostic& diagnostic) {
  return contains(diagnostic.message, "a host ") &&
         contains(diagnostic.message, " cannot be directly ") &&
         !contains(diagnostic.message, "__host__");
}

bool lacks_part_of_std(const Diagnostic& diagnostic) {
  return diagnostic.message.starts_with("namespace \"std\" has no member");
}

bool HostExcuses::excuses(const Message& error) {
  std::string_view text = error.diagnostic.message;
  bool excused = lacks_part_of_std(error.diagnostic) || contains(error.quoted, "std::") ||
                 contains(error.quoted, "<<<") || contains(text, "exception") ||
                 contains(text, "incomplete type") || contains(text, "typeinfo");
  if (consume(text, "identifier \"") || text.ends_with(" is not a template")) {
    const std::string_view name = take_word(text);
    excused = excused || uses_namespace_std_ || name.starts_with("cu") || spoilt_.contains(name) ||
              contains(c_library, fmt::format(" {} ", name));
  }
  if (excused) {
    for_each_token(error.quoted, [&](std::string_view token) { spoilt_.emplace(token); });
  }
  return excused;
}

}  // namespace kiln::detail
