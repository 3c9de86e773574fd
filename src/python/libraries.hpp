#pragma once

#include "python/convert.hpp"
#include "python/dlpack.hpp"

// What Kiln knows of PyTorch and CuPy. It uses them only once the program has imported them.
namespace kiln::bindings {

/// A `StreamRef` for a raw handle. `device` says whose it is if it is a default stream.
StreamRef stream_on(void* handle, int device);

/// PyTorch's C interface to DLPack, or null if `object` is no tensor or PyTorch has none.
const dlpack::Exchange* torch_exchange_for(nb::handle object);
bool is_torch_tensor(nb::handle object);
bool is_torch_stream(nb::handle object);
bool is_cupy_array(nb::handle object);
bool is_cupy_stream(nb::handle object);

/// Whether a tensor's address is just an offset into storage that has been freed.
bool lacks_storage(const void* address);

/// PyTorch's or CuPy's current stream on a device, or nothing if the library is not in use.
std::optional<StreamRef> torch_stream(int device);
std::optional<StreamRef> cupy_stream(int device, nb::object* owner = nullptr);

}  // namespace kiln::bindings
