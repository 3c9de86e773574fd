#pragma once

#include <cstddef>
#include <cstdint>

// As much of the binary interface of XLA's foreign functions as Kiln uses, at version 0.1. Later
// versions only add members at the ends.
namespace kiln::bindings::xla {

struct Extension {
  std::size_t size;
  int type;
  Extension* next;
};

/// The first members of XLA's extensible structs.
struct Head {
  std::size_t size;
  Extension* extensions = nullptr;
};

struct Version {
  Head head{sizeof(Version)};
  int major = 0;
  int minor = 1;
};

struct Metadata {
  static constexpr std::uint32_t can_be_captured = 1;

  std::size_t size;
  Version version;
  std::uint32_t traits;
};

/// A call that has this extension runs nothing: it asks for the handler's metadata.
struct MetadataQuery {
  static constexpr int type = 1;

  Extension extension;
  Metadata* metadata;
};

struct Error;

struct NewError {
  Head head{sizeof(NewError)};
  const char* message;
  int code = 3;  // An invalid argument.
};

struct StreamQuery {
  Head head{sizeof(StreamQuery)};
  void* context;
  void* stream = nullptr;
};

struct Api {
  Head head;
  Version version;
  const void* internal;
  Error* (*create_error)(NewError*);
  const void* get_message;
  const void* destroy_error;
  const void* register_handler;
  Error* (*get_stream)(StreamQuery*);
};

struct Buffer {
  Head head;
  int element;
  void* data;
};

struct Buffers {
  Head head;
  std::int64_t count;
  const int* kinds;
  Buffer** all;
};

struct Scalar {
  int element;
  const void* value;
};

struct Attributes {
  Head head;
  std::int64_t count;
  const int* kinds;
  const void* names;
  Scalar** all;
};

struct Call {
  Head head;
  const Api* api;
  void* context;
  int stage;
  Buffers operands;
  Buffers results;
  Attributes attributes;
};

}  // namespace kiln::bindings::xla
