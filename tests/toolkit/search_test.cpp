// A process looks for its toolkit once, so these run `kiln` on layouts made of links to the real
// one.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

class Search : public ::testing::Test {
 protected:
  void place(const ToolkitComponent& part, const fs::path& where) const {
    fs::create_directories(root / where);
    fs::create_symlink(fs::canonical(part.path), root / where / part.path.filename());
  }

  void place_headers(const fs::path& where, int major, int minor) const {
    root.write(where / "cuda_runtime_api.h",
               fmt::format("#define CUDART_VERSION {}\n", (1000 * major) + (10 * minor)));
  }

  void place_all(const fs::path& nvrtc, const fs::path& nvjitlink, const fs::path& headers) const {
    place(real.nvrtc, nvrtc);
    place(real.nvjitlink, nvjitlink);
    place_headers(headers, real.nvrtc.version_major, real.nvrtc.version_minor);
  }

  /// Where `kiln info` finds each part, from the root.
  std::vector<std::string> found(const std::string& variables) const {
    const Outcome outcome =
        run("env -u CUDA_HOME -u CUDA_PATH -u CONDA_PREFIX -u VIRTUAL_ENV -u PYTHONPATH " +
                variables + " kiln info --json",
            root.path());
    const auto info = nlohmann::json::parse(outcome.output);
    const auto folder = [&](const char* part) {
      const fs::path path = info.at(part).value("path", "");
      return (path.has_extension() ? path.parent_path() : path)
          .lexically_relative(root.path())
          .native();
    };
    return {folder("nvrtc"), folder("nvjitlink"), folder("headers")};
  }

  ToolkitInfo real = toolkit_info();
  TemporaryFolder root;
};

TEST_F(Search, CudaHomeComesBeforeConda) {
  place_all("home/lib64", "home/lib64", "home/include");
  place_all("conda/lib", "conda/lib", "conda/include");
  EXPECT_THAT(found("CUDA_HOME=home CONDA_PREFIX=conda"),
              ElementsAre("home/lib64", "home/lib64", "home/include"));
}

TEST_F(Search, FindsACondaPrefix) {
  const std::string target = run("uname -m").output == "x86_64\n" ? "x86_64-linux" : "sbsa-linux";
  place_all("lib", "lib", "targets/" + target + "/include");
  EXPECT_THAT(found("CONDA_PREFIX=\"$PWD\""),
              ElementsAre("lib", "lib", "targets/" + target + "/include"));
}

TEST_F(Search, FindsTheWheelsOfCuda13InAVirtualEnvironment) {
  const std::string wheel = "lib/python3.12/site-packages/nvidia/cu13";
  place_all(wheel + "/lib", wheel + "/lib", wheel + "/include");
  EXPECT_THAT(found("VIRTUAL_ENV=\"$PWD\""),
              ElementsAre(wheel + "/lib", wheel + "/lib", wheel + "/include"));
}

TEST_F(Search, FindsTheWheelsOfCuda12) {
  place_all("nvidia/cuda_nvrtc/lib", "nvidia/nvjitlink/lib", "nvidia/cuda_runtime/include");
  EXPECT_THAT(
      found("PYTHONPATH=\"$PWD\""),
      ElementsAre("nvidia/cuda_nvrtc/lib", "nvidia/nvjitlink/lib", "nvidia/cuda_runtime/include"));
}

TEST_F(Search, PassesOverHeadersOfAnotherVersionAndBrokenLibraries) {
  place(real.nvrtc, "home/lib");
  place_headers("home/include", 11, 8);
  root.write("home/lib" / real.nvjitlink.path.filename(), "not a library");
  const std::vector<std::string> folders = found(
      "CUDA_HOME=\"$PWD/home\" CUDA_PATH=" + quoted(real.nvrtc.path.parent_path().parent_path()));
  EXPECT_EQ(folders[0], "home/lib");
  EXPECT_THAT(folders[1], ::testing::StartsWith("../"));
  EXPECT_THAT(folders[2], ::testing::StartsWith("../"));
}

TEST_F(Search, AnErrorSaysWhenTheHeadersLackLibcudacxx) {
  place_all("home/lib", "home/lib", "home/include");
  root.write("k.cu", "#include <cuda/std/absent>\n");
  const Outcome outcome = run("CUDA_HOME=home kiln compile k.cu --arch sm_90", root.path());
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.errors, HasSubstr("the toolkit's headers lack libcu++"));
}

/// Ends a fresh process that sees only `folder`, printing what `work` throws or returns.
[[noreturn]] void report_within(const fs::path& folder, const std::function<std::string()>& work) {
  set_toolkit_root(folder);
  try {
    fmt::print(stderr, "{}\n", work());
  } catch (const ToolkitError& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  fs::remove_all(folder);
  std::_Exit(0);
}

TEST(MissingToolkit, SaysHowToGetNvrtc) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const TemporaryFolder empty;
  EXPECT_EXIT(report_within(empty.path(), [] { return compile("").name(); }),
              ::testing::ExitedWithCode(0), "NVRTC 12 or 13 was not found. Set CUDA_HOME");
}

TEST(MissingToolkit, TheDriverLinksInPlaceOfNvJitLinkButNotLto) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const TemporaryFolder empty;
  const auto link = [] {
    const std::string_view ltoir = "\xed\x43\x4e\x7f";
    const Linker linker{{ObjectCode::from_bytes(std::as_bytes(std::span{ltoir}))},
                        {.arch = "sm_90"}};
    fmt::print(stderr, "by {}: ", to_string(linker.backend()));
    return linker.link().name();
  };
  EXPECT_EXIT(report_within(empty.path(), link), ::testing::ExitedWithCode(0),
              "by driver: LTO needs nvJitLink.*nvJitLink not found");
}

TEST(Toolkit, ItsRootCannotChangeOnceItIsLoaded) {
  ASSERT_TRUE(toolkit_info().nvrtc.found);
  EXPECT_ERROR(ToolkitError, "searched for already", set_toolkit_root("/"));
}

}  // namespace
}  // namespace kiln::test
