#include "compile/tracking/prefix_record.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

void put_place(ByteWriter& writer, const Place& place) {
  writer.put_size(place.root).put_string(place.path);
}

Place get_place(ByteReader& reader) { return {reader.get_size(), get_text(reader)}; }

template <class Collection, class Get>
void get_into(Collection& items, ByteReader& reader, Get get) {
  std::ranges::move(get_list(reader, get), std::inserter(items, items.end()));
}

}  // namespace

Digest digest_of_header(const Headers& headers, const std::string& name) {
  const auto header = headers.find(name);
  return header != headers.end() ? hash(header->second) : Digest{};
}

bool PrefixRecord::holds(const Headers& headers, const Roots& roots) const {
  const auto is_unchanged = [&](const auto& name) {
    return digest_of_header(headers, name.first) == name.second;
  };
  return std::ranges::all_of(names, is_unchanged) &&
         check_dependencies(dependencies, roots).why_not.empty();
}

void PrefixRecord::write(ByteWriter& writer) const {
  writer.put_string(dependencies).put_string(definitions);
  put_list(writer, names,
           [](ByteWriter& to, const auto& name) { to.put_string(name.first).put(name.second); });
  put_list(writer, entered, [](ByteWriter& to, const Digest& digest) { to.put(digest); });
  put_list(writer, own_files, put_place);
  put_list(writer, self_naming, put_text);
  put_list(writer, include_events, [](ByteWriter& to, const IncludeEvent& event) {
    put_flag(to.put_string(event.include.name), event.include.quoted);
    put_place(to, event.includer);
  });
}

PrefixRecord PrefixRecord::read(ByteReader& reader) {
  PrefixRecord record;
  record.dependencies = reader.get_string();
  record.definitions = reader.get_string();
  get_into(record.names, reader,
           [](ByteReader& from) { return std::pair{get_text(from), from.get<Digest>()}; });
  get_into(record.entered, reader, [](ByteReader& from) { return from.get<Digest>(); });
  get_into(record.own_files, reader, get_place);
  get_into(record.self_naming, reader, get_text);
  get_into(record.include_events, reader, [](ByteReader& from) {
    return IncludeEvent{{get_text(from), get_flag(from)}, get_place(from)};
  });
  return record;
}

}  // namespace kiln::detail
