#include <fmt/core.h>

#include <fstream>
#include <kiln/kiln.hpp>
#include <thread>

#include "benchmark_kernels.hpp"
#include "contest.hpp"
#include "scratch.hpp"

namespace kiln::bench {
namespace {

namespace fs = std::filesystem;

/// From source text to `ObjectCode`. Throws unless it came from `origin`.
void obtain(const std::string& source, const std::optional<Cache>& cache, CacheOrigin origin) {
  if (Program{source, SourceType::cpp, {.arch = "sm_90", .cache = cache}}.compile().origin() !=
      origin) {
    throw std::runtime_error{fmt::format("the code was to come from: {}", to_string(origin))};
  }
}

/// Takes the mean of `repeats` calls, in microseconds.
Contender timing(const std::string& name, const std::string& source,
                 const std::optional<Cache>& cache, CacheOrigin origin, int repeats) {
  return {name, [=] {
            return time_in<std::micro>([&] {
                     for (int round = 0; round < repeats; ++round) {
                       obtain(source, cache, origin);
                     }
                   }) /
                   repeats;
          }};
}

void cache_hit(benchmark::State& state, const std::string& file) {
  const std::string& source = benchmark_kernels().at(file);
  const Scratch scratch;
  const Cache both{{.directory = scratch.path}};
  obtain(source, both, CacheOrigin::miss);
  compare(state, "microseconds from source to ObjectCode",
          {timing("from memory", source, both, CacheOrigin::memory, 100),
           timing("from disk", source, Cache{{.directory = scratch.path, .max_memory = 0}},
                  CacheOrigin::disk, 100),
           timing("compiled", source, Cache::none(), CacheOrigin::miss, 1)});
}
BENCHMARK_CAPTURE(cache_hit, small, "saxpy.cu")->Iterations(31);
BENCHMARK_CAPTURE(cache_hit, cub, "block_sum.cu")->Iterations(3);

void cache_threads(benchmark::State& state) {
  constexpr int repeats = 20'000;
  const std::string& source = benchmark_kernels().at("saxpy.cu");
  const std::optional<Cache> cache;
  set_default_cache(Cache{{.max_size = 0}});
  obtain(source, cache, CacheOrigin::miss);
  std::vector<Contender> contenders;
  for (unsigned count = 1; count <= std::min(std::thread::hardware_concurrency(), 256U);
       count *= 2) {
    contenders.push_back(
        {fmt::format("{} at once", count), [&, count] {
           return count * repeats / time_in<std::milli>([&] {
                    std::vector<std::jthread> threads;
                    while (threads.size() < count) {
                      threads.emplace_back(
                          timing("", source, cache, CacheOrigin::memory, repeats).sample);
                    }
                  });
         }});
  }
  compare(state, "memory hits a millisecond, by threads that all want one kernel", contenders);
  set_default_cache(Cache::none());
}
BENCHMARK(cache_threads)->Iterations(7);

/// Fills `folder` with 100 real entries, and with others of no use up to `total`.
Cache cache_of(const fs::path& folder, int total, const std::vector<std::string>& sources,
               const fs::path& model) {
  fs::copy(model, folder, fs::copy_options::recursive);
  std::mt19937_64 random{1};
  for (auto count = std::ssize(sources); count < total; ++count) {
    const std::string key = fmt::format("{:016x}{:016x}", random(), random());
    fs::create_directories(folder / "entries" / key.substr(0, 2));
    std::ofstream{folder / "entries" / key.substr(0, 2) / key} << key;
  }
  return Cache{{.directory = folder, .max_memory = 0}};
}

void cache_size(benchmark::State& state) {
  const Scratch scratch;
  std::vector<std::string> sources;
  while (sources.size() < 100) {
    sources.push_back(fmt::format("{}// {}", benchmark_kernels().at("saxpy.cu"), sources.size()));
    obtain(sources.back(), Cache{{.directory = scratch.path / "model"}}, CacheOrigin::miss);
  }
  std::vector<Contender> contenders;
  for (const int total : {100, 100'000}) {
    const Cache cache =
        cache_of(scratch.path / std::to_string(total), total, sources, scratch.path / "model");
    contenders.push_back(
        {fmt::format("among {} entries", cache.usage().entries), [&sources, cache] {
           return time_in<std::micro>([&] {
                    for (const std::string& source : sources) {
                      obtain(source, cache, CacheOrigin::disk);
                    }
                  }) /
                  static_cast<double>(sources.size());
         }});
  }
  compare(state, "microseconds for a hit on disk", contenders);
}
BENCHMARK(cache_size)->Iterations(31);

}  // namespace
}  // namespace kiln::bench
