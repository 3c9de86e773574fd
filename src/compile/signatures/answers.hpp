#pragma once

#include <vector>

#include "code/code_data.hpp"
#include "compile/signatures/probes.hpp"

// Matches the kernels in compiled code with what the probes and the scan have told of them.
namespace kiln::detail {

using Declarations = std::vector<KernelDeclaration>;

/// Compiled code, and the kernels whose signatures the probes have found.
struct Probed {
  CodeData code;
  std::vector<KernelInfo> answers;
};

/// Whether a kernel's signature is known in full from its symbol, so that it needs no probe.
bool is_exact(const KernelInfo& kernel);

/// Whether the scan of the text as written has accounted for every kernel.
bool is_complete(const Probed& probed, const Declarations& declarations);

/// Adds probes for the kernels that macros hid. False if none needs one.
bool probe_hidden_kernels(const Probed& probed, const Declarations& declarations, Probes& probes);

/// Gives the kernels of `probed.code` their signatures, with the parameters' names.
void apply_answers(Probed& probed, const Declarations& declarations);

}  // namespace kiln::detail
