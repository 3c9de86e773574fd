// The fuzz targets without a fuzzer, so that every build keeps them working.

#include <gtest/gtest.h>

#include <kiln/error.hpp>
#include <random>

#include "fuzz/targets.hpp"

namespace kiln::test {
namespace {

class Parser : public ::testing::TestWithParam<std::string> {};

TEST_P(Parser, TakesItsSeedsAndRefusesDamageWithAnError) {
  const FuzzTarget& target = fuzz_targets().at(GetParam());
  std::mt19937 random{1};
  for (const std::string& seed : target.seeds()) {
    EXPECT_NO_THROW(target.read(seed));
    for (int round = 0; round < 300; ++round) {
      std::string input =
          seed.substr(0, round % 4 == 0 ? 1 + (random() % seed.size()) : seed.size());
      input[random() % input.size()] = round % 2 == 0 ? seed[random() % seed.size()] : '\xff';
      try {
        target.read(input);
      } catch (const Error& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
  }
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& [name, target] : fuzz_targets()) {
    names.push_back(name);
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Each, Parser, ::testing::ValuesIn(target_names()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace kiln::test
