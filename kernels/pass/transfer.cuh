// Copies, swaps or adds boxes of cells between strided arrays.

struct Piece {
  char* from;
  char* to;
  long long extent[8];  // A block takes a run along the first.
  long long from_stride[8], to_stride[8];
  long long first_block;
  long long word_size;
};

enum class TransferKind : long long { copy, swap, add };

struct Transfer {
  Piece pieces[6];
  long long count;
  TransferKind motion;
};

constexpr int transfer_threads = 128, transfer_run = 1024;

struct alignas(16) WideWord {
  unsigned long long halves[2];
};

template <class Word, bool adds = false>
__device__ void move_run(const Piece& piece, bool swaps = false) {
  const long long runs = (piece.extent[0] + transfer_run - 1) / transfer_run;
  long long rest = blockIdx.x - piece.first_block;
  const long long first = rest % runs * transfer_run + threadIdx.x;
  Word* from = reinterpret_cast<Word*>(piece.from);
  Word* to = reinterpret_cast<Word*>(piece.to);
  unsigned row = unsigned(rest / runs);
#pragma unroll
  for (int axis = 1; axis < 8 && row != 0; ++axis) {
    const unsigned index = row % unsigned(piece.extent[axis]);
    row /= unsigned(piece.extent[axis]);
    from += index * piece.from_stride[axis];
    to += index * piece.to_stride[axis];
  }
  Word words[transfer_run / transfer_threads];
#pragma unroll
  for (int part = 0; part < transfer_run / transfer_threads; ++part) {
    const long long at = first + part * transfer_threads;
    words[part] = at < piece.extent[0] ? from[at * piece.from_stride[0]] : Word{};
  }
#pragma unroll
  for (int part = 0; part < transfer_run / transfer_threads; ++part) {
    const long long at = first + part * transfer_threads;
    if (at < piece.extent[0]) {
      if (swaps) {
        from[at * piece.from_stride[0]] = to[at * piece.to_stride[0]];
      }
      if constexpr (adds) {
        words[part] += to[at * piece.to_stride[0]];
      }
      to[at * piece.to_stride[0]] = words[part];
    }
  }
}

extern "C" __global__ void __launch_bounds__(transfer_threads) transfer(const Transfer arguments) {
#pragma unroll
  for (int index = 5; index >= 0; --index) {
    const Piece& piece = arguments.pieces[index];
    if (index < arguments.count && blockIdx.x >= piece.first_block) {
      if (arguments.motion == TransferKind::add) {
        return piece.word_size == 4 ? move_run<float, true>(piece) : move_run<double, true>(piece);
      }
      const bool swaps = arguments.motion == TransferKind::swap;
      switch (piece.word_size) {
        case 1: return move_run<unsigned char>(piece, swaps);
        case 2: return move_run<unsigned short>(piece, swaps);
        case 4: return move_run<unsigned>(piece, swaps);
        case 8: return move_run<unsigned long long>(piece, swaps);
        default: return move_run<WideWord>(piece, swaps);
      }
    }
  }
}
