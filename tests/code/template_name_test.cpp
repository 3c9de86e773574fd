#include <cstdint>
#include <limits>

#include "helpers/testing.hpp"

namespace shapes {
namespace {
template <class T, int N>
struct Tile {};
}  // namespace
enum class Edge : std::uint8_t { wrap = 3 };
}  // namespace shapes

namespace kiln::test {
namespace {

TEST(TemplateName, SpellsTypesAndValues) {
  EXPECT_EQ(template_name<float>("tile", 16, true), "tile<float, 16, true>");
  EXPECT_EQ(template_name("fold", 4, type_tag<const int*>, "Add"), "fold<4, const int*, Add>");
  EXPECT_EQ((type_name<shapes::Tile<unsigned, -2>>()), "shapes::Tile<unsigned int, -2>");
}

TEST(TemplateName, InstantiatesTheVeryValues) {
  const std::string name = template_name<shapes::Tile<double, 2>>(
      "k", shapes::Edge::wrap, std::numeric_limits<long>::min(), ~0UL, 'a');
  const ObjectCode code = compile(R"(
    namespace shapes { template <class, int> struct Tile {}; enum class Edge : unsigned char {}; }
    template <class T, shapes::Edge edge, auto least, auto most, auto letter> __global__ void k(T) {
      static_assert(int(edge) == 3 && least + 1 == -0x7fffffffffffffff && most + 1 == 0);
      static_assert(sizeof(letter) == 1 && letter == 'a');
    })",
                                  CodeType::cubin, {name});
  EXPECT_EQ(to_string(code.kernel_info(name).signature), "(shapes::Tile<double, 2>)");
}

}  // namespace
}  // namespace kiln::test
