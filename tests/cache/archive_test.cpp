#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

class Archive : public CacheTest {
 protected:
  std::pair<int, CacheOrigin> with_header(int value) {
    tree.write("first/a.h", "#define VALUE " + std::to_string(value));
    return value_of("#include <a.h>");
  }

  Cache other(std::optional<std::uint64_t> max_size = {}) const {
    return Cache{{.directory = store / "other", .max_size = max_size}};
  }

  fs::path file = store / "warm.pack";
};

TEST_F(Archive, CarriesEveryVariantAndKeepsThoseThatWereThere) {
  with_header(1);
  with_header(2);
  value_of("#define VALUE 5");
  EXPECT_EQ(cache.export_to(file), 2);
  options.cache = other();
  with_header(3);
  EXPECT_EQ(other().import_from(file), 2);
  for (const int value : {1, 2, 3}) {
    options.cache = other();
    EXPECT_EQ(with_header(value), std::pair(value, disk));
  }
  EXPECT_EQ(with_header(4), std::pair(4, miss));
  EXPECT_EQ(value_of("#define VALUE 5"), std::pair(5, disk));
}

TEST_F(Archive, ADamagedFileAddsNothing) {
  with_header(1);
  value_of("#define VALUE 5");
  cache.export_to(file);
  const std::string whole = read_text(file);
  for (std::size_t at = 0; at < whole.size(); at += at < 80 ? 1 : 97) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    for (const std::string& bytes : {flipped, whole.substr(0, at)}) {
      EXPECT_ERROR(FormatError, "cannot import", other().import_from(store.write("bad", bytes)));
    }
  }
  EXPECT_ERROR(FileError, "absent", other().import_from(store / "absent"));
  EXPECT_ERROR(ArgumentError, "KILN_CACHE_MAX_SIZE", other(100).import_from(file));
  EXPECT_ERROR(ArgumentError, "no disk", Cache::none().import_from(file));
  EXPECT_FALSE(fs::exists(store / "other"));
}

TEST_F(Archive, ADamagedEntryIsLeftOutOfAnExport) {
  with_header(1);
  fs::resize_file(entries().at(0), 50);
  value_of("#define VALUE 5");
  EXPECT_EQ(cache.export_to(file), 1);
}

TEST_F(Archive, TheFirstVersionOpensWhole) {
  const std::string& golden = test_data("cache_v1.pack");
  EXPECT_EQ(cache.import_from(store.write("golden", golden)), 2);
  EXPECT_EQ(entries().size(), 2);
  cache.export_to(file);
  EXPECT_TRUE(read_text(file) == golden);
}

TEST_F(Archive, TheCommandExportsAndImports) {
  tree.write("k.cu", "__global__ void k() {}");
  const auto kiln = [&](const std::string& folder, const std::string& arguments) {
    return run("KILN_CACHE=on KILN_ARCH=sm_90 KILN_CACHE_DIR=" + folder + " kiln " + arguments,
               tree.path());
  };
  kiln("a", "compile k.cu");
  EXPECT_EQ(kiln("a", "cache export warm").output, "Exported 1 entries to warm\n");
  EXPECT_EQ(kiln("b", "cache import warm --json").output, "{\"file\":\"warm\",\"entries\":1}\n");
  EXPECT_THAT(kiln("b", "compile k.cu --json").output, HasSubstr("\"cache\":\"disk\""));
  EXPECT_EQ(kiln("b", "cache import k.cu").status, 1);
  EXPECT_EQ(kiln("b", "cache export absent/warm").status, 1);
  EXPECT_EQ(kiln("b", "cache export").status, 2);
  EXPECT_EQ(kiln("b", "cache clear warm").status, 2);
}

}  // namespace
}  // namespace kiln::test
