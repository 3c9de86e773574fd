// The cache, the log and the toolkit.

#include "python/bind.hpp"

namespace kiln::bindings {
namespace {

namespace fs = std::filesystem;

constexpr auto log_levels = std::to_array<std::string_view>({"debug", "info", "warning", "off"});

nb::object path_or_none(const fs::path& path) { return path.empty() ? nb::none() : nb::cast(path); }

void bind_cache(nb::module_& module) {
  nb::class_<Cache>{module, "Cache",
                    "Where compiles and links keep their results: memory, then disk.\n\n"
                    "A result is used only while every header that went into it is unchanged."}
      .def(
          "__init__",
          [](Cache* self, const std::optional<fs::path>& directory,
             std::optional<std::uint64_t> max_size, std::size_t max_memory, double max_wait,
             const std::optional<std::string>& remote) {
            new (self) Cache{{.directory = directory.value_or(""),
                              .max_size = max_size,
                              .max_memory = max_memory,
                              .max_wait = to_duration(max_wait, "max_wait"),
                              .remote = remote}};
          },
          "directory"_a = nb::none(), nb::kw_only{}, "max_size"_a = nb::none(),
          "max_memory"_a = CacheOptions{}.max_memory,
          "max_wait"_a = std::chrono::duration<double>{CacheOptions{}.max_wait}.count(),
          "remote"_a = nb::none(),
          "The sizes are in bytes, and 0 turns that part off. `max_wait` is the seconds to wait "
          "for someone else's compile of the same code. `remote` is a server's redis:// address, "
          "or '' for none; by default KILN_REMOTE_CACHE.")
      .def_static("none", &Cache::none, "A cache that stores nothing.")
      .def(
          "counters",
          [](const Cache& self) -> KILN_ANNOTATED("kiln._values.CacheCounters") {
            const CacheCounters counts = self.counters();
            return value_class("CacheCounters")(counts.memory_hits, counts.disk_hits,
                                                counts.remote_hits, counts.misses);
          },
          "Its hits and misses in this process.")
      .def(
          "usage",
          [](const Cache& self) -> KILN_ANNOTATED("kiln._values.CacheUsage") {
            const CacheUsage usage = without_gil([&] { return self.usage(); });
            return value_class("CacheUsage")(path_or_none(usage.directory), usage.entries,
                                             usage.size, usage.max_size);
          },
          "What it holds on disk.")
      .def("clear", &Cache::clear, nb::call_guard<WithoutGil>{}, "Empties the memory and the disk.")
      .def("export_to", &Cache::export_to, "path"_a, nb::call_guard<WithoutGil>{},
           "Writes what the disk holds to one file, and gives the count of entries.")
      .def("import_from", &Cache::import_from, "path"_a, nb::call_guard<WithoutGil>{},
           "Adds the entries of such a file to the disk, and gives their count.")
      .def("_kiln_share", &capsule_of<Cache>);
  module.def("default_cache", &default_cache, nb::call_guard<WithoutGil>{},
             "The cache that is used where options name none.");
  module.def("set_default_cache", &set_default_cache, "cache"_a, nb::call_guard<WithoutGil>{},
             "Replaces the cache that is used where options name none.");
}

void set_handler(const KILN_ANNOTATED("collections.abc.Callable[[str, str], object]") & handler) {
  if (handler.is_none()) {
    set_log_handler({});
    return;
  }
  if (PyCallable_Check(handler.ptr()) == 0) {
    fail("the log's handler must be callable or None, but is {}", show(handler));
  }
  set_log_handler([held = share_object(handler)](LogLevel level, std::string_view message) {
    with_gil([&] {
      const nb::error_scope pending;  // A destructor may log while an exception is on its way.
      nb::handle{static_cast<PyObject*>(held.get())}(
          std::string{log_levels.at(static_cast<std::size_t>(level))}, std::string{message});
    });
  });
}

nb::object component_value(const ToolkitComponent& part) {
  return value_class("ToolkitComponent")(part.found,
                                         nb::make_tuple(part.version_major, part.version_minor),
                                         path_or_none(part.path), part.problem);
}

}  // namespace

void bind_settings(nb::module_& module) {
  bind_cache(module);
  module.def("set_precompiled_headers_max_size", &set_precompiled_headers_max_size, "size"_a,
             "Sets the bytes of disk for precompiled headers; 0 turns them off.");
  module.def(
      "set_log_level",
      [](const nb::str& level) {
        set_log_level(static_cast<LogLevel>(choose(level, "the level", log_levels)));
      },
      "level"_a, "Drops messages below 'debug', 'info', 'warning' or 'off'.");
  module.def("set_log_handler", &set_handler, "handler"_a.none(),
             "Calls `handler(level, message)` on whichever thread logs. None restores stderr.");
  module.def(
      "toolkit_info",
      []() -> KILN_ANNOTATED("kiln._values.ToolkitInfo") {
        const ToolkitInfo info = without_gil(toolkit_info);
        return value_class("ToolkitInfo")(
            component_value(info.nvrtc), component_value(info.nvjitlink),
            component_value(info.headers), component_value(info.driver),
            nb::tuple{nb::cast(info.include_paths)}, component_value(info.nvcc),
            component_value(info.host_compiler), component_value(info.nvfatbin));
      },
      "Finds and loads every part of CUDA, without initialising it.");
  module.def(
      "set_toolkit_root", &set_toolkit_root, "root"_a,
      "Takes NVRTC, nvJitLink and the headers from `root` alone. Call it before any compile.");
  module.def("include_path", &include_path,
             "The folder that holds kiln/python.hpp and Kiln's other headers.");
}

}  // namespace kiln::bindings
