// Runs one target under libFuzzer: kiln_fuzz --TARGET CORPUS_FOLDER [libFuzzer's flags]

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <kiln/error.hpp>

#include "fuzz/targets.hpp"

namespace {

const kiln::test::FuzzTarget* target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::string_view flag = *count > 2 ? (*arguments)[1] : "";
  for (const auto& [name, each] : kiln::test::fuzz_targets()) {
    target = flag == "--" + name ? &each : target;
    std::cout << (flag.empty() ? name + "\n" : "");
  }
  if (target == nullptr) {
    std::exit(flag.empty() ? 0 : 2);
  }
  const std::filesystem::path corpus = (*arguments)[2];
  for (int number = 0; const std::string& seed : target->seeds()) {
    std::ofstream{corpus / ("seed" + std::to_string(number++))} << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    target->read({reinterpret_cast<const char*>(data), size});
  } catch (const kiln::Error&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
