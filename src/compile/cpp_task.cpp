// A cached variant of a C++ compile holds, in order: the digest of the folders that it was compiled
// in if its code names them, and else zero; the host compiler that nvcc used or would have, if any,
// with the identity of both; the folders of its roots; its dependencies; and its saved code.

#include "compile/cpp_task.hpp"

#include <algorithm>
#include <atomic>

#include "code/code_format.hpp"
#include "compile/cache_key.hpp"
#include "compile/cpp_compiler.hpp"
#include "compile/diagnostics.hpp"
#include "compile/nvcc/nvcc_compiler.hpp"
#include "compile/tracking/dependencies.hpp"
#include "support/log.hpp"
#include "support/text.hpp"
#include "toolkit/nvrtc.hpp"

namespace kiln::detail {
namespace {

/// The key names no folder, so that a hit does not depend on where the checkout or toolkit lies.
Digest key_of(const CompileRequest& request) {
  KeyWriter key{"compile"};
  key.add(nvrtc().identity).add(to_string(request.type)).add(file_name(request.name));
  key.add(request.backend ? to_string(*request.backend) : "").add_large(request.source);
  for (const Flag& flag : request.flags) {
    key.add(flag.kind == Flag::Kind::include_path ? "-I" : std::string_view{flag.text});
  }
  key.add_all(request.name_expressions);
  for (const auto& [name, text] : request.headers) {
    key.add(name).add_large(text);
  }
  return key.digest();
}

Digest location_of(const CompileRequest& request, const Roots& roots) {
  std::error_code ignored;
  KeyWriter key{"location"};
  key.add_all(roots.folders())
      .add(request.has_line_info() ? fs::current_path(ignored).native() : "");
  for (const auto& [name, path] : request.debug_paths) {
    key.add(path);
  }
  return key.digest();
}

/// Renames the files in a log that was made in other folders.
std::string relocated(std::string_view log, const std::vector<Place>& files,
                      const std::vector<std::string>& former, const Roots& roots) {
  std::map<std::string, std::string, std::greater<>> renames;  // A name precedes its prefixes.
  for (const Place& file : files) {
    if (std::string name = join_path(former.at(file.root), file.path); contains(log, name)) {
      renames.emplace(std::move(name), roots.path_of(file));
    }
  }
  std::string text;
  while (!log.empty()) {
    const bool may_start =
        text.empty() || text.ends_with('\n') || text.ends_with(" of ") || text.ends_with("   ");
    const auto rename = std::ranges::find_if(
        renames, [&](const auto& each) { return may_start && log.starts_with(each.first); });
    text += rename != renames.end() ? std::string_view{rename->second} : log.substr(0, 1);
    log.remove_prefix(rename != renames.end() ? rename->first.size() : 1);
  }
  return text;
}

VariantCheck examine_variant(std::string_view variant, const CompileRequest& request,
                             const Roots& roots, CodeData& code) {
  ByteReader reader{variant};
  if (const auto location = reader.get<Digest>();
      location != Digest{} && location != location_of(request, roots)) {
    return {"it was compiled in another folder, and its code names that"};
  }
  if (const std::string host_compiler = get_text(reader);
      !host_compiler.empty() && reader.get<Digest>() != nvcc_identity(host_compiler)) {
    return {"nvcc or its host compiler has changed"};
  }
  std::vector<std::string> folders(roots.folders().size());
  std::ranges::generate(folders, [&] { return std::string{reader.get_string()}; });
  const std::string_view dependencies = reader.get_string();
  DependencyCheck check;
  try {
    check = check_dependencies(dependencies, roots);
  } catch (const FileError& error) {
    check.why_not = error.what();
  }
  if (!check.why_not.empty()) {
    return {std::move(check.why_not)};
  }

  code = decode_code(reader.get_string());
  code.name = request.name;
  if (!code.log.empty() && folders != roots.folders()) {
    std::vector<Place> files = places_read(dependencies);
    files.push_back({Roots::program_folder, std::string{file_name(request.name)}});
    code.log = relocated(code.log, files, folders, roots);
    code.diagnostics = parse_diagnostics(code.log);
  }
  VariantCheck checked;
  if (!check.restamped.empty()) {
    checked.refreshed.append(variant.begin(), dependencies.begin())
        .append(check.restamped)
        .append(dependencies.end(), variant.end());
  }
  return checked;
}

std::string encode_variant(const Compilation& result, const CompileRequest& request,
                           const Roots& roots) {
  ByteWriter writer;
  writer.put(result.names_its_files ? location_of(request, roots) : Digest{});
  writer.put_string(result.host_compiler.value_or(""));
  if (result.host_compiler) {
    writer.put(nvcc_identity(*result.host_compiler));
  }
  for (const std::string& folder : roots.folders()) {
    writer.put_string(folder);
  }
  writer.put_string(encode_dependencies(result.dependencies, roots));
  return writer.put_string(encode_code(result.code)).bytes();
}

class CppTask final : public Task {
 public:
  CppTask(const Program& program, CompileRequest request)
      : program_{program}, request_{std::move(request)} {}

  const std::string& name() const override { return request_.name; }
  Digest key() const override { return key_; }

  VariantCheck examine(std::string_view variant, CodeData& code) const override {
    return examine_variant(variant, request_, roots_, code);
  }

  TaskResult produce() const override {
    Compilation result = compile_cpp(request_, roots_, key_);
    if (!result.why_uncacheable.empty()) {
      static std::atomic_flag has_warned;
      const bool warns = result.why_uncacheable == no_listing && !has_warned.test_and_set();
      log(warns ? LogLevel::warning : LogLevel::info, "{} is not kept in the cache: {}", name(),
          result.why_uncacheable);
      return {std::move(result.code), std::nullopt};
    }
    std::string variant = encode_variant(result, request_, roots_);
    return {std::move(result.code), std::move(variant)};
  }

 private:
  Program program_;
  CompileRequest request_;
  Roots roots_{request_.name, request_.flags};
  Digest key_ = key_of(request_);
};

}  // namespace

std::shared_ptr<Task> make_cpp_task(const Program& program, CompileRequest request) {
  return std::make_shared<CppTask>(program, std::move(request));
}

}  // namespace kiln::detail
