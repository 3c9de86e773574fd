#include "compile/nvcc/nvcc_inputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compile/source/expanded_text.hpp"
#include "embedded_kernels.hpp"
#include "kiln/error.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool stays_inside(const fs::path& name) {
  return name.is_relative() && std::ranges::count(name, "..") == 0;
}

}  // namespace

NvccInputs::NvccInputs(const CompileRequest& request, const Roots& roots, const SourceTree& tree,
                       const NvccSession& session)
    : request_{request},
      roots_{roots},
      tree_{tree},
      session_{session},
      include_folder_{session.folder() / "include/"} {
  for (const auto& [name, text] : request.headers) {
    held_.emplace(name, fmt::format("__kiln_held/{}", held_.size()));
  }
  write_headers();
  write_source();
}

const std::string* NvccInputs::held_name(const std::string& path) const {
  const auto header = std::ranges::find_if(
      held_, [&](const auto& each) { return holds(path) && path.ends_with("/" + each.second); });
  return header != held_.end() ? &header->first : nullptr;
}

std::string NvccInputs::operand_for(const SourceFile& file) const {
  return file.in_memory ? "<" + held_.at(file.name) + ">"
                        : "\"" + fs::absolute(file.name).native() + "\"";
}

// A header in memory looks for its quoted includes in the working folder, and not where it is put.
std::string NvccInputs::text_of(const SourceFile& file) const {
  return with_includes_replaced(file, file.text, [&](const SourceFile& target) {
    return target.in_memory || target.place.root == Roots::working_folder ? operand_for(target)
                                                                          : "";
  });
}

void NvccInputs::write_headers() const {
  for (const auto& [name, text] : embedded_kernels()) {
    if (name.starts_with("kiln/")) {
      session_.write("include/" + name, text);
    }
  }
  for (const auto& [name, text] : request_.headers) {
    const SourceFile* const file = tree_.find({Roots::working_folder, name});
    session_.write("include/" + held_.at(name),
                   fmt::format("#line 1 {}\n{}", quoted_file_name(name),
                               file != nullptr ? text_of(*file) : without_byte_order_mark(text)));
    try {
      if (stays_inside(name)) {
        session_.write("include/" + name, fmt::format("#include <{}>\n", held_.at(name)));
      }
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): no file can have every name.
    }
  }
}

void NvccInputs::write_source() const {
  std::string text = "#include <cuda_runtime.h>\n";
  for (const auto& [include, file] : tree_.pre_includes()) {
    const bool is_searched =
        file == nullptr || (!file->in_memory && file->place.root != Roots::working_folder);
    text +=
        fmt::format("#include {}\n", is_searched ? "<" + include.name + ">" : operand_for(*file));
  }
  // Two line ends, in case the program's last line ends in a backslash.
  text += fmt::format("#line 1 {}\n{}\n\n#line 1 \"{}\"\n{}",
                      quoted_file_name(file_name(request_.name)), text_of(tree_.files().front()),
                      probe_file, embedded_kernels().at("probe.cuh"));
  session_.write("source.cu", text + name_expression_lines(request_.name_expressions));
}

Command NvccInputs::command(std::vector<std::string> arguments) const {
  const std::string& folder = roots_.folders()[Roots::program_folder];
  std::vector<std::string> own{"-I" + include_folder_};
  // `__FILE__` is to be what it would be in the working folder. The last of these that fits counts.
  const auto rename = [&](const std::string& from, const std::string& to) {
    if (!contains(from + to, "=")) {
      own.push_back(fmt::format("-fmacro-prefix-map={}={}", from, to));
    }
  };
  rename("", folder);
  rename("/", "/");
  for (std::size_t root = Roots::program_folder + 1; !roots_.is_in_toolkit(root); ++root) {
    own.push_back("-I" + fs::absolute(roots_.folders()[root]).native());
    rename(own.back().substr(2), roots_.folders()[root]);
  }
  for (const std::string& path : values_of(request_.flags, Flag::Kind::system_include_path)) {
    own.push_back("-isystem" + fs::absolute(path).native());
  }
  arguments.insert(arguments.begin() + 1, own.begin(), own.end());

  for (const Flag& flag : request_.flags) {
    if (!macro_of(flag).empty()) {
      arguments.push_back((flag.kind == Flag::Kind::define ? "-D" : "-U") + flag.value);
    }
  }
  // Have the preprocessor print each include, and the folders that it searches.
  arguments.insert(arguments.end(), {"-dI", "-Wp,-v", "-", "-o", session_.folder() / "expanded"});
  const fs::path nowhere = session_.folder() / "include/kiln";
  return {std::move(arguments), is_folder(folder + ".") ? fs::path{folder + "."} : nowhere,
          session_.folder() / "source.cu"};
}

}  // namespace kiln::detail
