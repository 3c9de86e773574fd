// It compiles for hours, in little memory: each check is a loop that the compiler must run.
template <int Seed>
__device__ constexpr bool churn() {
  unsigned state = Seed;
  for (int round = 0; round < 50000; ++round) {
    state = state * 1664525 + 1013904223;
  }
  return state != 1;
}

template <int Depth, int Seed>
struct Tree : Tree<Depth - 1, 2 * Seed>, Tree<Depth - 1, 2 * Seed + 1> {};

template <int Seed>
struct Tree<0, Seed> {
  static_assert(churn<Seed>());
};

Tree<18, 1>* __device__ root = (Tree<18, 1>*)sizeof(Tree<18, 1>);
