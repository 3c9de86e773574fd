// The record, for ctypes.

#include <tuple>

#include "fake_driver/state.hpp"

extern "C" {

void fake_reset() { fake::clear_record(); }
int fake_live_objects() { return fake::live_objects(); }
int fake_count(const char* name) { return fake::record().count(name); }
void fake_fail(const char* name, CUresult result) { fake::record().failures[name] = result; }

CUstream fake_create_stream(int device) {
  return fake::create_stream(fake::create_context(device));
}

void fake_set_capturing(CUstream stream, bool capturing) { fake::set_capturing(stream, capturing); }
void fake_destroy_graphs() { fake::destroy_graphs(); }
void fake_set_busy(CUstream stream, bool busy) { fake::set_busy(stream, busy); }

void fake_expect_sizes(const std::size_t* sizes, std::size_t count) {
  fake::record().argument_sizes.assign(sizes, sizes + count);
}

/// Of the last launch.
CUstream fake_launch_stream() { return fake::record().launches.back().config.hStream; }
const char* fake_argument(std::size_t index) {
  return fake::record().launches.back().arguments.at(index).data();
}

/// Gives the oldest wait and forgets it, or gives false.
bool fake_take_wait(CUstream* waiting, CUstream* awaited) {
  auto& waits = fake::record().waits;
  if (waits.empty()) {
    return false;
  }
  std::tie(*waiting, *awaited) = waits.front();
  waits.erase(waits.begin());
  return true;
}
}
