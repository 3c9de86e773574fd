#include "compile/source/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "compile/source/lexer.hpp"
#include "compile/source/stand_ins.hpp"
#include "support/file_status.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

#ifdef __aarch64__
constexpr std::string_view vector_macros = "__ARM_NEON __ARM_FEATURE_FMA __ARM_FP";
#else
constexpr std::string_view vector_macros = "__SSE__ __SSE2__ __SSE_MATH__ __SSE2_MATH__ __MMX__";
#endif

/// Whether nvcc gets this macro from the host's compiler or library, with a value that Kiln cannot
/// know.
bool is_host_macro(std::string_view word) {
  const auto starts_it = [&](std::string_view start) { return word.starts_with(start); };
  return std::ranges::any_of(
             std::initializer_list<std::string_view>{
                 "__cpp_lib_", "_GLIBCXX_USE_", "_GLIBCXX_HAVE_", "__GCC_", "__GXX_", "__USE_XOPEN",
                 "__USE_ISOC", "__USE_POSIX", "__LDBL_", "__STDC_IEC_"},
             starts_it) ||
         is_among(word, vector_macros) ||
         is_among(word,
                  "__GLIBCXX__ _GLIBCXX_RELEASE __GLIBC_MINOR__ __GLIBC_PREREQ __GNUC_PREREQ "
                  "__VERSION__ __COUNTER__ __has_builtin __EXCEPTIONS __USE_GNU __USE_MISC "
                  "_POSIX_C_SOURCE "
                  "_POSIX_SOURCE "
                  "_POSIX_VERSION _XOPEN_SOURCE _DEFAULT_SOURCE __SIZEOF_LONG_DOUBLE__ "
                  "__SIZEOF_FLOAT128__ __BIGGEST_ALIGNMENT__ __PIC__ __pic__ __PIE__");
}

/// Whether `word` is the feature-test macro of a library feature of C++20 or later.
bool is_newer_than_cpp17(std::string_view word) {
  return consume(word, "__cpp_lib_") &&
         !is_among(
             word,
             "addressof_constexpr allocator_traits_is_always_equal any apply array_constexpr "
             "as_const atomic_is_always_lock_free bool_constant boyer_moore_searcher byte chrono "
             "chrono_udls clamp complex_udls constexpr_char_traits constexpr_string "
             "enable_shared_from_this exchange_function execution filesystem gcd gcd_lcm "
             "generic_associative_lookup hardware_interference_size "
             "has_unique_object_representations hypot incomplete_container_elements "
             "integer_sequence integral_constant_callable invoke is_aggregate is_final "
             "is_invocable is_null_pointer is_swappable launder lcm logical_traits make_from_tuple "
             "make_reverse_iterator make_unique map_try_emplace math_special_functions "
             "memory_resource node_extract nonmember_container_access not_fn null_iterators "
             "optional parallel_algorithm quoted_string_io raw_memory_algorithms result_of_sfinae "
             "robust_nonmodifying_seq_ops sample scoped_lock shared_mutex shared_ptr_arrays "
             "shared_ptr_weak_type shared_timed_mutex string_udls string_view to_chars "
             "transformation_trait_aliases transparent_operators tuple_element_t tuples_by_type "
             "type_trait_variable_templates uncaught_exceptions unordered_map_try_emplace variant "
             "void_t");
}

bool is_on_the_host_alone(const Include& include) {
  return !stand_ins().contains(include.name) &&
         (stamp_of("/usr/include/" + include.name) ||
          stamp_of("/usr/local/include/" + include.name) ||
          (!include.quoted && include.name.find_first_of("./") == std::string::npos) ||
          include.name.starts_with("sys/") || include.name.starts_with("bits/"));
}

class DivergenceFinder {
 public:
  explicit DivergenceFinder(const Flags& flags) {
    for (const Flag& flag : flags) {
      if (flag.kind == Flag::Kind::define) {
        defined_.emplace(macro_of(flag));
      }
      is_cpp20_ = is_cpp20_ || (flag.kind == Flag::Kind::standard && contains(flag.value, "++2"));
    }
  }

  void read(const ListedFile& file, std::string_view name) {
    for (const ListedFile& pre_included : file.pre_included) {
      read(pre_included, pre_included.path);
    }
    std::string logical;
    for (const ListedFile::Line& line : file.lines) {
      if (file.origin == Origin::program) {
        logical.append(line.text).append("\n");
      }
      if (!logical.empty() && !trim(line.text).ends_with('\\')) {
        place_ = {.file = std::string{name}, .line = line.number, .severity = Severity::warning};
        read_line(std::exchange(logical, {}), line.is_skipped);
      }
      if (line.child) {
        read(*line.child, line.child->path);
      }
    }
  }

  Divergences result() && {
    // A macro that the program defines itself is no divergence, as in `#ifndef _XOPEN_SOURCE`,
    // `#define _XOPEN_SOURCE`.
    for (auto& [macro, warning] : tested_) {
      if (!defined_.contains(macro)) {
        found_.conditions.push_back(std::move(warning));
      }
    }
    return std::move(found_);
  }

 private:
  Diagnostic here(std::string message) const {
    return {place_.file, place_.line, place_.severity, std::move(message)};
  }

  void read_line(const std::string& line, bool is_skipped) {
    const std::string_view first = Lexer{line}.next();
    Lexer words = is_directive(first) ? Lexer::within(first) : Lexer{""};
    const std::string_view keyword = words.next();
    if (keyword.starts_with("if")) {
      tests_for_nvrtc_.push_back(contains(first, "__CUDACC_RTC__"));
    } else if (keyword == "endif" && !tests_for_nvrtc_.empty()) {
      tests_for_nvrtc_.pop_back();
    }
    if (is_skipped) {
      if (contains(line, "<<<") && !found_.hidden_launch &&
          std::ranges::count(tests_for_nvrtc_, true) > 0) {
        found_.hidden_launch = here("");
      }
    } else if (keyword == "define" || keyword == "undef") {
      read_definition(words, keyword == "define");
    } else if (keyword == "pragma") {
      read_pragma(words);
    } else {
      check_uses(line);
      if (is_among(keyword, "if ifdef ifndef elif")) {
        read_condition(words);
      }
    }
  }

  void read_definition(Lexer words, bool defines) {
    const std::string macro{words.next()};
    if (const auto pushed = changed_since_push_.find(macro); pushed != changed_since_push_.end()) {
      pushed->second = pushed->second || defines || defined_.contains(macro);
    }
    unrestored_.erase(macro);
    if (defines) {
      defined_.insert(macro);
    }
    for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
      if (const std::string_view source = host_macro_behind(word); !source.empty()) {
        aliases_.emplace(macro, source);
      }
      if (is_word(word.front())) {
        users_.emplace(word, macro);
      }
    }
  }

  void read_pragma(Lexer words) {
    const std::string_view action = words.next();
    words.next();
    const std::string macro = replace_all(words.next(), "\"", "");
    if (action == "push_macro") {
      changed_since_push_.emplace(macro, unrestored_.contains(macro));
    } else if (const auto pushed = changed_since_push_.find(macro);
               action == "pop_macro" && pushed != changed_since_push_.end() && pushed->second) {
      unrestored_.insert(macro);
    }
  }

  void check_uses(std::string_view line) {
    if (found_.restored_macro) {
      return;
    }
    for (const std::string& macro : unrestored_) {
      const auto [first, last] = users_.equal_range(macro);
      for_each_token(line, [&, first = first, last = last](std::string_view word) {
        if (word == macro ||
            std::any_of(first, last, [&](const auto& user) { return user.second == word; })) {
          found_.restored_macro = here(fmt::format(
              "NVRTC ignores #pragma pop_macro, so {} would not be what it is to nvcc", macro));
          found_.restored_macro->severity = Severity::error;
        }
      });
    }
  }

  void read_condition(Lexer words) {
    for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
      if (const std::string_view macro = host_macro_behind(word); !macro.empty()) {
        tested_.emplace(
            macro, here(fmt::format("this tests {}, which only nvcc has from the host", macro)));
      } else if (word == "__has_include" && words.next() == "(") {
        if (const auto include = parse_header_name(words.rest());
            include && is_on_the_host_alone(*include)) {
          tested_.emplace(include->name, here(fmt::format("this tests for the host's header {}, "
                                                          "which only nvcc can find",
                                                          include->name)));
        }
      }
    }
  }

  std::string_view host_macro_behind(std::string_view word) const {
    const auto alias = aliases_.find(word);
    if (alias != aliases_.end()) {
      return alias->second;
    }
    const bool may_be_defined =
        word.starts_with('_') && is_host_macro(word) && (is_cpp20_ || !is_newer_than_cpp17(word));
    return may_be_defined ? word : "";
  }

  bool is_cpp20_ = false;
  Divergences found_;
  Diagnostic place_;
  Vocabulary::Names defined_;
  std::vector<bool> tests_for_nvrtc_;                        ///< For each open `#if`.
  std::map<std::string, std::string, std::less<>> aliases_;  ///< Macros that use a host's macro.
  std::multimap<std::string, std::string> users_;            ///< The macros that use each word.
  std::map<std::string, Diagnostic> tested_;
  std::map<std::string, bool> changed_since_push_;
  Vocabulary::Names unrestored_;
};

}  // namespace

bool may_diverge(const Vocabulary& vocabulary) {
  return vocabulary.words().contains("pop_macro") ||
         vocabulary.tested().contains("__has_include") ||
         std::ranges::any_of(vocabulary.tested(), is_host_macro) ||
         std::ranges::any_of(vocabulary.in_macros(), is_host_macro);
}

Divergences find_divergences(const ListedFile& top, const std::string& name, const Flags& flags) {
  DivergenceFinder finder{flags};
  finder.read(top, name);
  return std::move(finder).result();
}

}  // namespace kiln::detail
