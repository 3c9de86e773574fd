#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

class Disk : public CacheTest {
 protected:
  Disk() { tree.write("k.cu", "__global__ void k(int* x) { *x = 1; }"); }

  /// Runs a command in which `kiln` has its cache on, and `$HOME` in the test's folder.
  Outcome shell(const std::string& command) const {
    return run("unset KILN_CACHE XDG_CACHE_HOME; export KILN_ARCH=sm_90 HOME=" +
                   quoted(store.path()) + "; " + command,
               tree.path());
  }

  std::string origin_in_shell(const std::string& variables) const {
    return nlohmann::json::parse(shell(variables + " kiln compile k.cu --json").output).at("cache");
  }

  /// Runs `work` in a child process, and gives its status from `waitpid`.
  static int in_child(const std::function<int()>& work) {
    const pid_t child = ::fork();
    if (child == 0) {
      std::_Exit(work());
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    return status;
  }

  static void limit_file_size(rlim_t bytes) {
    const rlimit limit{bytes, bytes};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }

  /// Has the system kill this process as its next write to a file in `folder` returns.
  static void die_after_writing_in(const std::filesystem::path& folder) {
    const int events = ::inotify_init1(IN_CLOEXEC);
    ::inotify_add_watch(events, folder.c_str(), IN_MODIFY);
    ::fcntl(events, F_SETOWN, ::getpid());
    ::fcntl(events, F_SETSIG, SIGKILL);
    ::fcntl(events, F_SETFL, O_ASYNC);
  }
};

TEST_F(Disk, IsOnByDefaultInAFolderPrivateToTheUser) {
  EXPECT_EQ(origin_in_shell(""), "miss");
  EXPECT_EQ(origin_in_shell(""), "disk");
  EXPECT_EQ(fs::status(store / ".cache/kiln").permissions(), fs::perms::owner_all);
  EXPECT_EQ(origin_in_shell("KILN_CACHE=off"), "miss");
  EXPECT_EQ(origin_in_shell("XDG_CACHE_HOME=\"$HOME/xdg\""), "miss");
  EXPECT_EQ(origin_in_shell("KILN_CACHE_DIR=\"$HOME/xdg/kiln\""), "disk");
}

TEST_F(Disk, ADefaultFolderThatOthersCanWriteToIsNotTrusted) {
  origin_in_shell("");
  fs::permissions(store / ".cache/kiln", fs::perms::all);
  const Outcome outcome = shell("kiln compile k.cu --json");
  EXPECT_THAT(outcome.output, HasSubstr("\"miss\""));
  EXPECT_THAT(outcome.errors, HasSubstr("others can write to"));
}

TEST_F(Disk, AHitDoesNotDependOnWhereTheToolkitLies) {
  tree.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(half* x) { *x = 1; }");
  fs::create_directory_symlink(toolkit_info().nvrtc.path.parent_path().parent_path(),
                               tree / "moved");
  origin_in_shell("");
  EXPECT_THAT(shell("CUDA_HOME=moved kiln info").output, HasSubstr("moved/"));
  EXPECT_EQ(origin_in_shell("CUDA_HOME=moved"), "disk");
}

TEST_F(Disk, ThirtyTwoProcessesCompileOnce) {
  const Outcome outcome = shell(
      "for i in $(seq 32); do kiln compile k.cu --json -o $i.cubin > $i.json & done; wait; "
      "grep -l '\"miss\"' *.json | wc -l; grep -l '\"disk\"' *.json | wc -l; cksum *.cubin | cut "
      "-d' ' -f1 | sort -u | wc -l");
  EXPECT_EQ(outcome.output, "1\n31\n1\n");
  EXPECT_EQ(outcome.errors, "");
}

TEST_F(Disk, AKilledHolderBlocksNoOne) {
  struct Fatal : MapStore {
    std::optional<Lease> try_lease(const std::string& /*key*/) override {
      std::raise(SIGKILL);  // By now it holds the disk's lease.
      return std::nullopt;
    }
  };
  options.cache = reopened({.stores = {std::make_shared<Fatal>()}});
  EXPECT_EQ(WTERMSIG(in_child([&] { return static_cast<int>(build(numbered(1)).origin()); })),
            SIGKILL);
  options.cache = reopened({.max_wait = std::chrono::hours{1}});
  EXPECT_EQ(build(numbered(1)).origin(), miss);
}

TEST_F(Disk, AWriterKilledPartWayLeavesNoEntry) {
  const ObjectCode input = compile(numbered(1), CodeType::cubin, {}, {.relocatable = true});
  const auto link = [&] { return Linker{{input}, {.arch = "sm_90", .cache = reopened()}}.link(); };
  link();
  const std::filesystem::path entry = entries().at(0);
  std::filesystem::remove(entry);
  for (const rlim_t bytes : {1UL, 40UL, 700UL}) {
    const int status = in_child([&] {
      limit_file_size(bytes);
      die_after_writing_in(entry.parent_path());
      return static_cast<int>(link().origin());
    });
    EXPECT_EQ(WTERMSIG(status), SIGKILL);
  }
  EXPECT_EQ(entries().size(), 3);
  EXPECT_EQ(cache.usage().entries, 0);
  EXPECT_EQ(link().origin(), miss);
  EXPECT_EQ(link().origin(), disk);
  cache.clear();
  EXPECT_THAT(entries(), IsEmpty());
}

TEST_F(Disk, AFullOneCostsOneWarningAndLeavesNoLitter) {
  const ObjectCode input = compile(numbered(1), CodeType::cubin, {}, {.relocatable = true});
  const int status = in_child([&] {
    const CapturedLog log{LogLevel::warning};
    limit_file_size(100);
    for (const int registers : {32, 40, 48}) {
      Linker{{input}, {.arch = "sm_90", .max_registers = registers, .cache = cache}}.link();
    }
    return log.count("the disk cache is failing");
  });
  EXPECT_EQ(WEXITSTATUS(status), 1);
  EXPECT_THAT(entries(), IsEmpty());
}

TEST_F(Disk, AReadOnlyOneStillGivesItsHits) {
  build(numbered(1));
  ASSERT_EQ(run("chmod -R a=rX .", store.path()).status, 0);
  const int status = in_child([&] {
    if (::geteuid() == 0 && ::setuid(65534) != 0) {
      return 100;
    }
    const CapturedLog log{LogLevel::warning};
    options.cache = reopened();
    const bool right = build(numbered(1)).origin() == disk && build(numbered(2)).origin() == miss &&
                       build(numbered(3)).origin() == miss && build(numbered(3)).origin() == memory;
    return right ? log.count("") : 101;
  });
  run("chmod -R u+w .", store.path());
  EXPECT_EQ(WEXITSTATUS(status), 1);
}

TEST_F(Disk, AFolderThatCannotBeMadeCostsOneWarning) {
  const CapturedLog log{LogLevel::warning};
  options.cache = Cache{{.directory = tree / "k.cu/cache"}};
  build(numbered(1));
  build(numbered(2));
  EXPECT_THAT(log.messages(), ElementsAre(HasSubstr("k.cu/cache")));
}

TEST_F(Disk, ADamagedEntryIsAMissAndIsMended) {
  options.cache = reopened({.max_memory = 0});
  const ObjectCode expected = build(numbered(1));
  const fs::path entry = entries().at(0);
  const std::vector<std::function<void()>> damages{
      [&] { fs::resize_file(entry, 0); },
      [&] { fs::resize_file(entry, fs::file_size(entry) - 1); },
      [&] { fs::resize_file(entry, fs::file_size(entry) + 1); },
      [&] { store.write(entry, "rubbish"); },
      [&] { fs::remove(entry), ::mkfifo(entry.c_str(), 0600); },
      [&] { fs::remove(entry), fs::create_symlink("/nowhere", entry); }};
  for (const auto& damage : damages) {
    damage();
    const ObjectCode again = build(numbered(1));
    EXPECT_EQ(again, expected);
    EXPECT_EQ(again.origin(), miss);
    EXPECT_EQ(build(numbered(1)).origin(), disk);
  }
}

TEST_F(Disk, StaysUnderItsCapByDroppingWhatWasUsedLongestAgo) {
  build(numbered(0));
  const std::uint64_t cap = 9 * fs::file_size(entries().at(0)) / 2;
  const Cache small = reopened({.max_size = cap, .max_memory = 0});
  options.cache = small;
  for (int number = 1; number < 12; ++number) {
    build(numbered(number));
    ASSERT_EQ(build(numbered(0)).origin(), disk);
    ASSERT_LE(small.usage().size, cap);
    store.write("cache/lock",
                number % 3 == 0 ? "a damaged total" : read_text(store / "cache/lock"));
  }
  EXPECT_EQ(build(numbered(10)).origin(), disk);
  EXPECT_EQ(build(numbered(1)).origin(), miss);
}

TEST_F(Disk, TheCapComesFromTheEnvironmentUnlessCodeGivesOne) {
  const auto cap = [](const char* text, const CacheOptions& settings = {}) {
    const ScopedVariable variable{"KILN_CACHE_MAX_SIZE", text};
    CacheOptions in_nowhere = settings;
    in_nowhere.directory = "/no/such/folder";
    return Cache{in_nowhere}.usage().max_size;
  };
  EXPECT_EQ(cap("4096"), 4096);
  EXPECT_EQ(cap("500M"), 500 << 20);
  EXPECT_EQ(cap(" 1.5 GiB"), 3UL << 29);
  EXPECT_EQ(cap("8kb", {.max_size = 7}), 7);
  const CapturedLog log{LogLevel::warning};
  for (const char* wrong : {"lots", "-1", "5X", "nan", "1e30"}) {
    EXPECT_EQ(cap(wrong), 2UL << 30) << wrong;
  }
  EXPECT_EQ(log.count("not a size"), 5);
}

TEST_F(Disk, TheCommandCountsAndClearsOnlyItsOwnFiles) {
  const auto stats = [&] {
    return nlohmann::json::parse(shell("KILN_CACHE_DIR=. kiln cache stats --json").output);
  };
  EXPECT_EQ(stats().at("entries"), 0);
  origin_in_shell("KILN_CACHE_DIR=.");
  const fs::path bystander = tree.write("entries/ab/notes.txt", "mine");
  EXPECT_EQ(stats().at("entries"), 1);
  EXPECT_GT(stats().at("size"), 1000);
  EXPECT_THAT(shell("KILN_CACHE_DIR=. kiln cache clear").output, HasSubstr("Removed 1 entries"));
  EXPECT_EQ(stats().at("size"), 0);
  EXPECT_EQ(read_text(bystander), "mine");
  EXPECT_EQ(origin_in_shell("KILN_CACHE_DIR=."), "miss");
  EXPECT_EQ(shell("kiln cache purge").status, 2);
}

}  // namespace
}  // namespace kiln::test
