// Whole numbers that come from a uint64 need a sign on top of their 64 bits.

__device__ inline __int128 modulo(__int128 a, __int128 b) {
  const __int128 rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

__device__ inline __int128 least(__int128 a, __int128 b) { return a < b ? a : b; }
__device__ inline __int128 greatest(__int128 a, __int128 b) { return a > b ? a : b; }
__device__ inline __int128 magnitude(__int128 a) { return a < 0 ? -a : a; }
