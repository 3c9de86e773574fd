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

  /// A link would lead on to the real toolkit's headers.
  void copy_nvrtc(const fs::path& where) const {
    fs::create_directories(root / where);
    fs::copy_file(real.nvrtc.path, root / where / real.nvrtc.path.filename());
  }

  void place_headers(const fs::path& where, int major, int minor) const {
    root.write(where / "cuda_runtime_api.h",
               fmt::format("#define CUDART_VERSION {}\n", (1000 * major) + (10 * minor)));
    root.write(where / "crt/host_defines.h", "");
    root.write(where / "cuda/std/type_traits", "");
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

TEST_F(Search, AWholeToolkitComesBeforeWheelsThatLackHeaders) {
  copy_nvrtc("nvidia/cu13/lib");
  place_headers("nvidia/cu13/include", real.nvrtc.version_major, real.nvrtc.version_minor);
  fs::remove_all(root / "nvidia/cu13/include/cuda");
  place_all("whole/lib", "whole/lib", "whole/include");
  const std::string variables = "PYTHONPATH=\"$PWD\" LD_LIBRARY_PATH=\"$PWD/whole/lib\"";
  EXPECT_THAT(found(variables), ElementsAre("whole/lib", "whole/lib", "whole/include"));
  EXPECT_EQ(found(variables + " CUDA_HOME=nvidia/cu13")[0], "nvidia/cu13/lib");
}

TEST_F(Search, AnOldDriverGetsAToolkitThatItCanRun) {
  for (const int major : {13, 12}) {
    const fs::path home = std::to_string(major);
    fs::create_directories(root / home / "lib");
    fs::create_symlink(fs::canonical(real.nvrtc.path),
                       root / home / fmt::format("lib/libnvrtc.so.{}", major));
    place_headers(home / "include", major, 0);
  }
  const std::string path = "LD_LIBRARY_PATH=\"$PWD/13/lib:$PWD/12/lib\":" +
                           quoted(program_folder() / "../lib/fake_driver");
  EXPECT_EQ(found(path + " KILN_FAKE_DRIVER_VERSION=13000")[0], "13/lib");
  EXPECT_EQ(found(path + " KILN_FAKE_DRIVER_VERSION=12040")[0], "12/lib");
}

TEST_F(Search, TheStubDriverIsNamedAsSuch) {
  root.write("stub.c", "int cuDriverGetVersion(int* version) { return 34; }");
  const Outcome outcome =
      run("cc -shared stub.c -o libcuda.so.1 && LD_LIBRARY_PATH=. kiln info", root.path());
  EXPECT_THAT(outcome.output, HasSubstr("libcuda.so.1 is the toolkit's stub driver"));
}

TEST_F(Search, ADriverBefore525IsRefused) {
  const std::string path = "LD_LIBRARY_PATH=" + quoted(program_folder() / "../lib/fake_driver");
  const auto info = [&](const std::string& cuda) {
    return run(path + " KILN_FAKE_DRIVER_VERSION=" + cuda + " kiln info", root.path()).output;
  };
  EXPECT_THAT(info("11080"), HasSubstr("is for CUDA 11.8. Update it to release 525"));
  EXPECT_THAT(info("12000"), HasSubstr("Fake GPU 0"));
}

/// Ends a fresh process that sees only `folder`, printing what `work` throws or returns.
[[noreturn]] void report_within(const fs::path& folder, const std::function<std::string()>& work) {
  set_toolkit_root(folder);
  try {
    fmt::print(stderr, "{}\n", work());
  } catch (const Error& error) {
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

/// A root with NVRTC alone, which the fresh process must not load before it is told of that.
void copy_nvrtc_alone(const TemporaryFolder& root) {
  const auto info = nlohmann::json::parse(run("kiln info --json").output);
  const fs::path library = info.at("nvrtc").value("path", "");
  const std::string builtins = "libnvrtc-builtins.so." + info.at("nvrtc").value("version", "");
  fs::create_directory(root / "lib");
  fs::copy_file(library, root / "lib" / library.filename());
  fs::create_symlink(fs::canonical(library).replace_filename(builtins), root / "lib" / builtins);
}

TEST(MissingToolkit, HeadersComeFromNvrtcItselfOrAHintNamesTheirPackage) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const TemporaryFolder root;
  const ScopedVariable home{"KILN_CACHE_DIR", root / "cache"};
  copy_nvrtc_alone(root);
  const auto outcomes = [] {
    std::string text = has_cuda(13, 3) ? "bundled:" : "bare:";
    for (const char* source : {"#include <array>\n__global__ void k(std::array<int, 2>) {}",
                               "#include <cuda_fp16.h>", "#include <curand_kernel.h>"}) {
      try {
        compile(source);
        text += " found";
      } catch (const CompileError& error) {
        text += " " + error.log().substr(error.log().find("the package ") + 12, 19);
      }
    }
    return text;
  };
  EXPECT_EXIT(report_within(root.path(), outcomes), ::testing::ExitedWithCode(0),
              "(bundled: found found|bare: nvidia-cuda-cccl.* nvidia-cuda-runtime) nvidia-curand");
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
