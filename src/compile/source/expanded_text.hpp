#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/includes.hpp"

namespace kiln::detail {

/// What a line marker says: `#line 3 "a.h"` from NVRTC, or `# 3 "a.h" 1` from a host compiler.
struct LineMarker {
  int line = 0;
  std::string file{};   ///< Empty if the file stays the same.
  bool enters = false;  ///< Only a host compiler sets `enters` and `returns`.
  bool returns = false;

  static std::optional<LineMarker> parse(std::string_view directive);
};

/// `text` in quotation marks, as a line marker has it.
std::string quoted_file_name(std::string_view text);

/// Preprocessed C++ as tokens, without its directives and pragmas. It refers to the text.
class ExpandedText {
 public:
  explicit ExpandedText(std::string_view text);

  std::string_view text() const { return text_; }
  std::size_t size() const { return tokens_.size(); }
  /// Empty outside the text, on either side.
  std::string_view operator[](std::size_t index) const {
    return index < tokens_.size() ? tokens_[index].text : "";
  }
  /// Whether the token is one of `characters`.
  bool is(std::size_t index, std::string_view characters) const;
  bool is_name(std::size_t index) const;
  /// Whether the token follows `.` or `->`.
  bool is_member_access(std::size_t index) const;
  /// Whether the token and the next have no space between them, and so may be one operator.
  bool touches_next(std::size_t index) const;
  /// The index after a token or, if that opens a bracket, after the one that closes it.
  std::size_t after(std::size_t index) const {
    return index < tokens_.size() ? tokens_[index].after : index + 1;
  }
  bool has(std::size_t begin, std::size_t end, std::string_view token) const;

  const std::string& file_of(std::size_t index) const { return files_[tokens_[index].file].name; }
  Origin origin_of(std::size_t index) const { return files_[tokens_[index].file].origin; }
  int line_of(std::size_t index) const { return tokens_[index].line; }
  /// Where a token starts in the text, or else the text's size.
  std::size_t offset_of(std::size_t index) const;

 private:
  struct Token {
    std::string_view text;
    std::uint32_t after;
    std::uint32_t file;
    int line;
  };

  struct File {
    std::string name{};
    Origin origin = Origin::program;
  };

  std::string_view text_;
  std::vector<Token> tokens_;
  std::vector<File> files_{1};
};

/// Changes to an `ExpandedText` that leave every other token on its line. Indices are of tokens.
class Edits {
 public:
  explicit Edits(const ExpandedText& text) : text_{text} {}

  void insert(std::size_t before, std::string text) { replace(before, before, std::move(text)); }
  /// Replaces the tokens from `begin` up to `end`. A pragma is removed with the tokens that it
  /// precedes, unless it has a lasting effect. Where changes overlap, the one that starts first
  /// wins.
  void replace(std::size_t begin, std::size_t end, std::string text = {});

  std::string apply() const;

 private:
  struct Edit {
    std::size_t begin;
    std::size_t end;
    std::string text;
  };

  const ExpandedText& text_;
  std::vector<Edit> edits_;
};

/// Text to follow a program, so that the preprocessor expands the macros in name expressions too.
std::string name_expression_lines(const std::vector<std::string>& expressions);
/// Cuts the expansion of `name_expression_lines` off `text`, and returns the expressions. Nothing
/// if `text` lacks those lines.
std::optional<std::vector<std::string>> take_name_expressions(std::string& text);

}  // namespace kiln::detail
