#include <cstdlib>
#include <iostream>
#include <kiln/kiln.hpp>

#include "kernels.hpp"

int main() {
  const kiln::Program program{app::kernels().at("scale.cu"),
                              kiln::SourceType::cpp,
                              {.arch = "sm_90", .headers = app::kernels()}};
  try {
    kiln::set_log_handler([](kiln::LogLevel /*level*/, std::string_view message) {
      std::cerr << message << '\n';  // Such as that the helper was not found.
      std::abort();
    });
    kiln::CompileService{}.compile(program).get().kernel_info("missing");
  } catch (const kiln::ArgumentError& error) {
    std::cout << error.what() << '\n';
  }
  return std::filesystem::exists(kiln::include_path() / "kiln/kiln.hpp") ? 0 : 1;
}
