// A record is: u8 kind, u32 root, and the path as a string with its NUL. Then an absent place has
// the u32 length of the first folder on its path that is missing too, or 0, which lets one `stat`
// answer for hundreds; and a file that was read has its digest, its file number and its stamp.
//
// `#pragma once` tells a link from a copy. So files of equal content get file numbers, from 1 on,
// which are equal for paths that lead to one inode. Other files have 0.

#include "compile/tracking/dependencies.hpp"

#include <algorithm>

#include "compile/source/source_tree.hpp"

namespace kiln::detail {
namespace {

using Kind = Dependency::Kind;

struct Record {
  Kind kind = Kind::absent;
  std::size_t root = 0;
  std::string_view path;  ///< A NUL follows it.
  std::string_view missing_folder;
  Digest digest;
  std::uint32_t file_number = 0;
  Stamp stamp;
};

Record read_record(ByteReader& reader) {
  Record record{};
  record.kind = reader.get_enum(Kind::content);
  record.root = reader.get<std::uint32_t>();
  record.path = reader.get_string();
  if (!record.path.ends_with('\0')) {
    fail<FormatError>("it is damaged");
  }
  record.path.remove_suffix(1);
  if (record.kind == Kind::absent) {
    record.missing_folder = record.path.substr(0, reader.get<std::uint32_t>());
  } else if (record.kind == Kind::content) {
    record.digest = reader.get<Digest>();
    record.file_number = reader.get<std::uint32_t>();
    record.stamp = reader.get<Stamp>();
  }
  return record;
}

/// Reads the status of many places. It keeps the last root open and remembers the last missing
/// folder, so it is fastest on sorted places.
class StatusReader {
 public:
  explicit StatusReader(const Roots& roots) : roots_{roots} {}

  bool lacks_folder(std::size_t root, std::string_view folder) {
    const OpenFolder& in_root = open_root(root);
    if (!folder.empty() && folder != last_missing_ && in_root.lacks(std::string{folder}.c_str())) {
      last_missing_ = folder;
    }
    return !folder.empty() && folder == last_missing_;
  }

  std::optional<Stamp> stamp_of(const Record& record) {
    return open_root(record.root).stamp_of(std::to_address(record.path.begin()));
  }

 private:
  const OpenFolder& open_root(std::size_t root) {
    if (root >= roots_.folders().size()) {
      fail<FormatError>("it is damaged");
    }
    if (!open_root_ || root != root_) {
      root_ = root;
      last_missing_.clear();
      return open_root_.emplace(roots_.folders()[root]);
    }
    return *open_root_;
  }

  const Roots& roots_;
  std::size_t root_ = 0;
  std::optional<OpenFolder> open_root_;
  std::string last_missing_;
};

/// Numbers inodes from 1, in the order in which they are first seen.
class InodeNumbering {
 public:
  std::uint32_t number_of(const Stamp& stamp) {
    return numbers_.emplace(stamp.inode, numbers_.size() + 1).first->second;
  }

 private:
  std::map<std::uint64_t, std::uint32_t> numbers_;
};

std::size_t missing_folder_length(const Place& place, StatusReader& status) {
  const std::string_view path = place.path;
  for (std::size_t end = path.find('/', 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (status.lacks_folder(place.root, path.substr(0, end))) {
      return end;
    }
  }
  return 0;
}

}  // namespace

// The stamp is taken first, so an edit that the reading misses is sure to change it.
std::optional<FileReading> read_dependency(const std::string& path) {
  const std::int64_t now = time_now();
  const auto stamp = stamp_of(path);
  auto text = try_read_file(path, max_source_size);
  if (!stamp || !text) {
    return std::nullopt;
  }
  const Dependency dependency{Kind::content, hash(*text),
                              stamp->is_settled_at(now) ? *stamp : Stamp{}};
  return FileReading{std::move(*text), dependency};
}

std::string encode_dependencies(const Dependencies& dependencies, const Roots& roots) {
  ByteWriter writer;
  StatusReader status{roots};
  InodeNumbering inodes;
  std::map<Digest, int> counts;
  for (const auto& [place, dependency] : dependencies) {
    ++counts[dependency.digest];
  }
  for (const auto& [place, dependency] : dependencies) {
    writer.put(dependency.kind).put(static_cast<std::uint32_t>(place.root));
    writer.put_string({place.path.c_str(), place.path.size() + 1});
    if (dependency.kind == Kind::absent) {
      writer.put(static_cast<std::uint32_t>(missing_folder_length(place, status)));
    } else if (dependency.kind == Kind::content) {
      const std::uint32_t file_number =
          counts.at(dependency.digest) > 1
              ? inodes.number_of(stamp_of(roots.path_of(place)).value_or(Stamp{}))
              : 0;
      writer.put(dependency.digest).put(file_number).put(dependency.stamp);
    }
  }
  return writer.bytes();
}

Dependencies decode_dependencies(std::string_view encoded) {
  Dependencies dependencies;
  for (ByteReader reader{encoded}; !reader.done();) {
    const Record record = read_record(reader);
    dependencies.emplace_hint(dependencies.end(), Place{record.root, std::string{record.path}},
                              Dependency{record.kind, record.digest, record.stamp});
  }
  return dependencies;
}

DependencyCheck check_dependencies(std::string_view encoded, const Roots& roots) {
  DependencyCheck check;
  InodeNumbering inodes;
  StatusReader status{roots};
  for (ByteReader reader{encoded}; !reader.done();) {
    const Record record = read_record(reader);
    if (status.lacks_folder(record.root, record.missing_folder)) {
      continue;
    }
    const auto path = [&] { return join_path(roots.folders()[record.root], record.path); };
    const auto stamp = status.stamp_of(record);
    if (stamp.has_value() != (record.kind != Kind::absent)) {
      return {path() + (stamp ? " has appeared" : " has gone")};
    }
    if (record.file_number != 0 && stamp && inodes.number_of(*stamp) != record.file_number) {
      return {path() + " has turned from a link into a copy, or back"};
    }
    if (record.kind != Kind::content || stamp == record.stamp) {
      continue;
    }
    const auto reading = read_dependency(path());
    if (!reading || reading->dependency.digest != record.digest) {
      return {path() + " has changed"};
    }
    if (const Stamp& fresh = reading->dependency.stamp; fresh != Stamp{}) {
      if (check.restamped.empty()) {
        check.restamped = encoded;
      }
      std::memcpy(&check.restamped[encoded.size() - reader.remaining() - sizeof fresh], &fresh,
                  sizeof fresh);
    }
  }
  return check;
}

std::vector<Place> places_read(std::string_view encoded) {
  std::vector<Place> places;
  for (ByteReader reader{encoded}; !reader.done();) {
    if (const Record record = read_record(reader); record.kind == Kind::content) {
      places.push_back({record.root, std::string{record.path}});
    }
  }
  return places;
}

}  // namespace kiln::detail
