#pragma once

#include "python/convert.hpp"

namespace kiln::bindings {

using TrialsObject = KILN_ANNOTATED("list[kiln._values.Trial]");
using ServiceObject = KILN_ANNOTATED("kiln._service.CompileService");
using CheckObject = KILN_ANNOTATED("collections.abc.Callable[[], object]");

/// The options refer to `check`, which must outlive them. Ctrl-C ends a search that uses them.
TuneOptions to_tune_options(double budget, const CheckObject& check, bool retune,
                            const std::optional<std::filesystem::path>& directory,
                            const ServiceObject& service);

TrialsObject to_python(const std::vector<Trial>& trials);

}  // namespace kiln::bindings
