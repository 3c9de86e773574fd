// Makes a `PointIndex`, in a few launches. It is a merge sort in which each entry counts those that
// come before it, so no thread waits for another.
//
//     sort_runs    points -> sorted runs of `first_run` entries
//     merge_runs   `ways` runs -> one, repeated until one is left
//     mark_cells   entries -> `words` and `gaps`

struct Ordering {
  static constexpr int first_run = 64, ways = 8;
  enum Task : long long { sort_runs, merge_runs, mark_cells };

  PointIndex index;
  const Entry* unmerged;  // Runs of `run` entries, each sorted.
  long long run;
  Task task;
  long long keeps_parts;  // Whether a point outside the box keeps its corners within it.
  Bounds box;
  Bounds grid;
};

template <class Set>
__device__ long long key_of_entry(const Set& points, const Ordering& job, long long number) {
  const long long point = number / Set::corners;
  if (!points[point].is_within(job.keeps_parts ? job.grid : job.box)) {
    return no_key;
  }
  const Corner corner = points[point].corner(int(number % Set::corners));
  return corner.weight != 0 && job.box.has(corner.cell)
             ? job.index.key_of(corner.cell[0], corner.cell[1], corner.cell[2])
             : no_key;
}

/// The first of the sorted entries from `begin` to `end` that does not come before `wanted`.
__device__ inline long long find_entry(const Entry* entries, long long begin, long long end,
                                       Entry wanted) {
  while (begin < end) {
    const long long middle = (begin + end) / 2;
    const Entry entry = entries[middle];
    const bool is_before =
        entry.key < wanted.key || (entry.key == wanted.key && entry.number < wanted.number);
    (is_before ? begin : end) = middle + is_before;
  }
  return begin;
}

template <class Set>
__device__ void sort_run(const Set& points, const Ordering& job, long long number) {
  const long long key = key_of_entry(points, job, number);
  const long long begin = number - number % Ordering::first_run;
  long long place = begin;
  for (long long other = begin; other < llmin(begin + Ordering::first_run, job.index.count);
       ++other) {
    const long long other_key = key_of_entry(points, job, other);
    place += other_key < key || (other_key == key && other < number);
  }
  job.index.entries[place] = {key, number};
}

__device__ inline void merge_run(const Ordering& job, long long at) {
  const Entry own = job.unmerged[at];
  const long long first = at - at % (job.run * Ordering::ways);
  const long long last = llmin(first + job.run * Ordering::ways, job.index.count);
  long long place = first;
  for (long long begin = first; begin < last; begin += job.run) {
    place += find_entry(job.unmerged, begin, llmin(begin + job.run, last), own) - begin;
  }
  job.index.entries[place] = own;
}

/// The least key from `least` on, and its first entry.
__device__ inline Entry next_key(const PointIndex& index, long long least) {
  const long long at = find_entry(index.entries, 0, index.count, {least, 0});
  return {at < index.count ? index.entries[at].key : no_key, at};
}

__device__ inline void mark_word(const PointIndex& index, long long number) {
  Entry next = next_key(index, 32 * number);
  Word word{0, unsigned(next.number)};
  for (; next.key < 32 * (number + 1); next = next_key(index, next.key + 1)) {
    word.cells |= 1U << next.key % 32;
  }
  index.words[number] = word;
}

__device__ inline void measure_gap(const PointIndex& index, long long plane) {
  constexpr int far = 1 << 29;
  const long long plane_size = 32 * (index.word_count / index.plane_count);
  const long long next = next_key(index, plane * plane_size).key, first = next_key(index, 0).key;
  index.gaps[plane] = next != no_key    ? int(next / plane_size - plane)
                      : first != no_key ? int(first / plane_size + index.plane_count - plane)
                                        : far;
}

template <class Set>
__device__ void order_points(const Set& points, Ordering job, long long item) {
  const long long thread = point_thread();
  job.index.move(item);
  job.unmerged += item * job.index.count;
  if (job.task == Ordering::mark_cells) {
    if (thread < job.index.word_count) {
      mark_word(job.index, thread);
    }
    if (thread < job.index.plane_count) {
      measure_gap(job.index, thread);
    }
  } else if (thread < job.index.count) {
    job.task == Ordering::sort_runs ? sort_run(points, job, thread) : merge_run(job, thread);
  }
}
