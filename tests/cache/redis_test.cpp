#include "helpers/service_test.hpp"

namespace kiln::test {
namespace {

class Redis : public ServiceTest {
 protected:
  /// The cache of another machine.
  void become_node(const std::string& url) {
    options.cache = Cache{{.directory = store / std::to_string(++nodes), .remote = url}};
  }

  static std::string url_of(const ScriptedServer& server) {
    return fmt::format("redis://:hunter2@127.0.0.1:{}?timeout=200ms", server.port());
  }

  /// Compiles some kernels, and expects one warning that holds `text`.
  void expect_one_warning(const std::string& url, const std::string& text) {
    become_node(url);
    const CapturedLog warnings{LogLevel::warning};
    for (int number = 0; number < 3; ++number) {
      EXPECT_EQ(small(number).compile().origin(), miss);
    }
    EXPECT_THAT(warnings.messages(),
                ElementsAre(::testing::AllOf(HasSubstr(text), Not(HasSubstr("hunter2")))));
  }

  int nodes = 0;
};

TEST_F(Redis, AHitCrossesNodesAndCheckoutsWhileTheHeadersAgree) {
  const RedisServer server{"p@ss:w/rd?"};
  const auto from_checkout = [&](const std::string& folder, const std::string& header) {
    become_node(server.url("/3"));
    tree.write(folder + "/include/a.h", header);
    options.name = tree / folder / "k.cu";
    options.include_paths = {tree / folder / "include"};
    return value_of("#include <a.h>");
  };
  EXPECT_EQ(from_checkout("one", "#define VALUE 1"), std::pair(1, miss));
  EXPECT_EQ(from_checkout("two", "#define VALUE 1"), std::pair(1, remote));
  EXPECT_EQ(value_of("#include <a.h>"), std::pair(1, memory));
  EXPECT_EQ(from_checkout("three", "#define VALUE 2"), std::pair(2, miss));
  EXPECT_EQ(from_checkout("four", "#define VALUE 1"), std::pair(1, remote));
  EXPECT_EQ(server.ask("-n 3 dbsize"), "1");
  EXPECT_EQ(log.count("p@ss"), 0);
}

TEST_F(Redis, EntriesExpireUnlessTheyAreUsed) {
  const RedisServer server;
  become_node(server.url("?expiry=1h&prefix=team"));
  small(1).compile();
  const std::string key = server.ask("keys 'team:*'");
  EXPECT_NEAR(std::stoi(server.ask("ttl " + key)), 3600, 100);
  become_node(server.url("?expiry=2d&prefix=team"));
  EXPECT_EQ(small(1).compile().origin(), remote);
  EXPECT_TRUE(eventually([&] { return std::stoi(server.ask("ttl " + key)) > 170'000; }));
}

TEST_F(Redis, AReadOnlyNodeNeedsNoRightToWrite) {
  const RedisServer server;
  become_node(server.url());
  small(1).compile();
  ASSERT_EQ(server.ask("acl setuser reader on '>a b' '~kiln:*' +@read"), "OK");
  become_node(fmt::format("valkey://reader:a%20b@127.0.0.1:{}?read_only", server.port()));
  EXPECT_EQ(small(1).compile().origin(), remote);
  EXPECT_EQ(small(2).compile().origin(), miss);
  EXPECT_EQ(server.ask("dbsize"), "1");
  EXPECT_EQ(server.ask("acl log"), "");
  EXPECT_EQ(log.count("failing"), 0);
}

TEST_F(Redis, FourNodesCompileEachKernelOnceBetweenThem) {
  const RedisServer server;
  for (int number = 0; number < 6; ++number) {
    tree.write(fmt::format("k{}.cu", number), small(number).source());
  }
  const Outcome outcome = run(
      fmt::format(
          "for n in 1 2 3 4; do KILN_CACHE=on KILN_CACHE_DIR=$n KILN_REMOTE_CACHE={} kiln compile "
          "--arch sm_90 --json $(test $n -gt 2 && echo -j2) *.cu >$n.out & done; wait; "
          "for kind in miss remote; do cat *.out | grep -c \":.$kind\"; done",
          server.url()),
      tree.path());
  EXPECT_EQ(outcome.output, "6\n18\n");
  EXPECT_EQ(outcome.errors, "");
}

TEST_F(Redis, ALeaseIsRenewedUntilItsHolderDies) {
  const RedisServer server;
  auto holder = std::make_unique<Background>(fmt::format(
      "KILN_CACHE=on KILN_CACHE_MAX_SIZE=0 KILN_REMOTE_CACHE={} kiln compile --arch sm_90 {}",
      server.url(), quoted(tree.write("k.cu", test_data("endless.cu")))));
  ASSERT_TRUE(eventually([&] { return server.ask("dbsize") == "1"; }));
  const std::string lease = server.ask("keys '*'");
  ASSERT_EQ(server.ask("pexpire " + lease + " 4000"), "1");
  EXPECT_TRUE(eventually([&] { return std::stoi(server.ask("pttl " + lease)) > 4000; }));
  holder.reset();
  EXPECT_TRUE(eventually([&] { return server.ask("dbsize") == "0"; }));
}

TEST_F(Redis, AServerThatIsDownCostsOneWarningAndIsUsedOnceItIsBack) {
  RedisServer server;
  server.stop();
  expect_one_warning(server.url(), "cannot be reached");
  server.start();
  int number = 10;
  EXPECT_TRUE(eventually([&] {
    std::this_thread::sleep_for(300ms);
    small(++number).compile();
    return server.ask("dbsize") != "0";
  }));
}

TEST_F(Redis, ADroppedConnectionIsMadeAgainInSilence) {
  const RedisServer server;
  become_node(server.url());
  small(1).compile();
  ASSERT_EQ(server.ask("client kill type normal"), "1");
  small(2).compile();
  EXPECT_EQ(server.ask("dbsize"), "2");
  EXPECT_EQ(log.count("failing"), 0);
}

TEST_F(Redis, RefusalsCostOneWarning) {
  const RedisServer server{"right"};
  expect_one_warning(fmt::format("redis://:hunter2@127.0.0.1:{}", server.port()),
                     "refused the password");
  expect_one_warning(fmt::format("redis://127.0.0.1:{}", server.port()), "NOAUTH");
  expect_one_warning(server.url("/99"), "database 99");
  server.ask("config set maxmemory 1");
  expect_one_warning(server.url(), "OOM");
}

TEST_F(Redis, ASlowServerIsLeftAloneAfterOneDelay) {
  const ScriptedServer silent{[](const std::string& /*request*/, const auto& /*send*/) {}};
  expect_one_warning(url_of(silent), "too slow");
  EXPECT_EQ(silent.requests(), 1);

  const ScriptedServer trickling{[](const std::string& /*request*/, const auto& send) {
    for (send("$1000000\r\n"); send("x");) {
      std::this_thread::sleep_for(20ms);
    }
  }};
  expect_one_warning(url_of(trickling), "too slow");

  const ScriptedServer sluggish{[](const std::string& request, const auto& send) {
    std::this_thread::sleep_for(80ms);
    send(request.find("GET") != std::string::npos ? "$-1\r\n" : "+OK\r\n");
  }};
  expect_one_warning(url_of(sluggish), "too slow");
  EXPECT_LE(sluggish.requests(), 4);
}

TEST_F(Redis, RubbishCostsOneWarningAndNeverShowsThePassword) {
  for (const std::string reply :
       {"HTTP/1.1 400 Bad Request\r\n\r\n", ":7\r\n", "*2\r\n:1\r\n:2\r\n", "-hunter2 is wrong\r\n",
        "$7\r\nhunter2\r\n", "$-5\r\n"}) {
    const ScriptedServer server{[&](const std::string& request, const auto& send) {
      send(request.find("AUTH") != std::string::npos ? "+OK\r\n" : reply);
    }};
    expect_one_warning(url_of(server), "remote cache is failing");
    options.cache.reset();
  }
}

TEST_F(Redis, DamagedEntriesAreReplacedAndStrayLeasesIgnored) {
  const RedisServer server;
  become_node(server.url());
  small(0).compile();
  const std::string key = server.ask("keys '*'");
  server.ask("setrange " + key + " 100 rubbish");
  server.ask("set kiln:lease" + key.substr(key.rfind(':')) + " forever");
  expect_one_warning(server.url(), "checksum");
  become_node(server.url());
  EXPECT_EQ(small(0).compile().origin(), remote);
}

TEST_F(Redis, ABadAddressIsExplainedWithoutBeingQuoted) {
  for (const auto& [url, problem] : std::vector<std::pair<std::string, std::string>>{
           {"hunter2@127.0.0.1", "begins with"},
           {"rediss://:hunter2@127.0.0.1", "TLS"},
           {"redis://user:hunter2", "port"},
           {"redis://:hunter2@", "no host"},
           {"redis://127.0.0.1/hunter2", "database"},
           {"redis://127.0.0.1?password=hunter2", "option other than"},
           {"redis://127.0.0.1?expiry=hunter2", "time"},
           {"redis://127.0.0.1?read_only=hunter2", "true nor false"}}) {
    EXPECT_ERROR(ArgumentError, problem, Cache({.remote = url}));
    const ScopedVariable variable{"KILN_REMOTE_CACHE", url};
    reopened();
  }
  EXPECT_EQ(log.count("KILN_REMOTE_CACHE is ignored"), 8);
  EXPECT_EQ(log.count("hunter2"), 0);
}

}  // namespace
}  // namespace kiln::test
