/* Kiln's C API, for C99 and C++11 and later, and for any language that can call C.
 * Link with -lkiln_c, or ask pkg-config for "kiln".
 *
 * Its ABI is stable: a later release only adds functions, constants, and fields at the end of a
 * struct that begins with its `size`. Set that to `sizeof` the struct, and all else to zero for the
 * defaults. Any thread may call anything. Nothing keeps a pointer that it is given. */

#ifndef KILN_KILN_H
#define KILN_KILN_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size) */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As in "0.2.0". */
const char* kiln_version(void);

/* Errors ------------------------------------------------------------------------------------- */

/* What a function that can fail returns. After a failure, its outputs are null. */
typedef int32_t kiln_status;
enum {
  KILN_OK = 0,
  KILN_ERROR_ARGUMENT = 1, /* A wrong option, name, kernel argument or launch shape. */
  KILN_ERROR_COMPILE = 2,
  KILN_ERROR_LINK = 3,
  KILN_ERROR_FILE = 4,
  KILN_ERROR_FORMAT = 5,  /* Bytes are damaged, or are no code. */
  KILN_ERROR_TOOLKIT = 6, /* A CUDA library or a GPU is missing. */
  KILN_ERROR_DRIVER = 7,
  KILN_ERROR_MEMORY = 8, /* Of the host. */
  KILN_ERROR_OTHER = 9
};

/* These describe the calling thread's last failure, and last until its next. None is null. */
const char* kiln_error_message(void);
/* What the compiler or linker printed. */
const char* kiln_error_log(void);
/* The CUresult of a KILN_ERROR_DRIVER, and else 0. */
int32_t kiln_error_driver_code(void);

enum { KILN_LOG_DEBUG = 0, KILN_LOG_INFO = 1, KILN_LOG_WARNING = 2 };

/* Takes Kiln's own messages, from any thread. Null sends them to stderr again. */
typedef void (*kiln_log_handler)(int32_t level, const char* message, void* context);
kiln_status kiln_set_log_handler(kiln_log_handler handler, void* context);

/* Handles ------------------------------------------------------------------------------------ */

typedef struct kiln_program kiln_program;
typedef struct kiln_code kiln_code;
typedef struct kiln_kernel kiln_kernel;

/* No order of release is wrong, and null is ignored. */
void kiln_program_release(kiln_program* program);
void kiln_code_release(kiln_code* code);
void kiln_kernel_release(kiln_kernel* kernel);

/* Compiling and linking ---------------------------------------------------------------------- */

typedef int32_t kiln_code_type;
enum { KILN_CUBIN = 0, KILN_PTX = 1, KILN_LTOIR = 2, KILN_FATBIN = 3 };

typedef struct kiln_strings {
  const char* const* items;
  size_t count;
} kiln_strings;

/* The `flags` of both kinds of options are any of these, joined by |. */
enum {
  KILN_OPTION_FAST_MATH = 1,
  KILN_OPTION_LINE_INFO = 2,
  KILN_OPTION_DEBUG = 4,
  KILN_OPTION_RELOCATABLE = 8,         /* For a program that is to be linked. */
  KILN_OPTION_WARNINGS_AS_ERRORS = 16, /* For a program. */
  KILN_OPTION_SOURCE_IS_PTX = 32,      /* For a program. */
  KILN_OPTION_LTO = 64                 /* For a link. LTO-IR among the inputs turns it on. */
};

typedef struct kiln_program_options {
  size_t size;
  const char* name;    /* The file name in messages. Quoted includes are looked for beside it. */
  const char* arch;    /* As in "sm_90". By default KILN_ARCH, and else the current device's. */
  kiln_strings archs;  /* The targets of a fatbin, in place of `arch`. */
  const char* backend; /* "nvrtc" or "nvcc" alone. */
  uint32_t flags;
  int32_t standard; /* 17 by default. */
  kiln_strings include_paths;
  kiln_strings defines;      /* Each "NAME" or "NAME=VALUE". */
  kiln_strings header_names; /* Files held in memory, as an #include names them, */
  kiln_strings header_texts; /* and their texts. */
  kiln_strings extra;        /* Raw flags for the compiler. */
} kiln_program_options;

typedef struct kiln_linker_options {
  size_t size;
  const char* name;
  const char* arch;
  uint32_t flags;
  kiln_strings kernels_used; /* Under LTO, drops all other kernels. */
  kiln_strings extra;        /* Raw flags for nvJitLink. */
} kiln_linker_options;

/* `options` may be null. */
kiln_status kiln_program_create(const char* source, const kiln_program_options* options,
                                kiln_program** program);

/* A name expression, such as "saxpy<float>", instantiates a template. */
kiln_status kiln_compile(const kiln_program* program, kiln_code_type type,
                         const char* const* name_expressions, size_t count, kiln_code** code);

/* `options` may be null. */
kiln_status kiln_link(kiln_code* const* inputs, size_t count, const kiln_linker_options* options,
                      kiln_code_type type, kiln_code** code);

/* Code --------------------------------------------------------------------------------------- */

/* Keeps the names and signatures too, in a form that later releases read. */
kiln_status kiln_code_save(const kiln_code* code, const char* path);
/* What `kiln_code_save` would write. The bytes last as long as `code`. */
kiln_status kiln_code_serialize(kiln_code* code, const void** bytes, size_t* size);

/* Both take saved code, or a bare cubin, PTX, LTO-IR, fatbin, object file or static library. */
kiln_status kiln_code_from_file(const char* path, kiln_code** code);
kiln_status kiln_code_from_bytes(const void* bytes, size_t size, kiln_code** code);

/* What these give lasts as long as `code`. For a null `code` it is null, or 0. */

/* The bare code. */
const void* kiln_code_bytes(const kiln_code* code, size_t* size);
/* The compiler's warnings. */
const char* kiln_code_log(const kiln_code* code);
size_t kiln_code_kernel_count(const kiln_code* code);
/* As in "saxpy<float>(float, const float*, float*, int)", which is also a name to ask for. Null
 * past the last. */
const char* kiln_code_kernel_signature(const kiln_code* code, size_t index);

/* Kernels ------------------------------------------------------------------------------------ */

/* Compiles and loads at the first request, and then remembers. */
kiln_status kiln_program_kernel(const kiln_program* program, const char* name,
                                kiln_kernel** kernel);
/* Equal code is loaded once for the process, and shares its variables. */
kiln_status kiln_code_kernel(const kiln_code* code, const char* name, kiln_kernel** kernel);

/* A __device__ or __constant__ variable of the kernel's code, in the context of `stream`. */
kiln_status kiln_kernel_variable(const kiln_kernel* kernel, void* stream, const char* name,
                                 void** address, size_t* size);

/* Launching ---------------------------------------------------------------------------------- */

enum { KILN_LAUNCH_COOPERATIVE = 1, KILN_LAUNCH_DEPENDENT = 2 };

/* An extent of 0 stands for 1, but for `grid[0]`: an empty grid does nothing. */
typedef struct kiln_launch_config {
  size_t size;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t cluster_blocks[3];
  uint32_t flags;
  size_t shared_memory; /* Dynamic bytes for each block. */
} kiln_launch_config;

/* The elements of an array. */
typedef int32_t kiln_element;
enum {
  KILN_ANY = 0, /* Goes to any pointer, unchecked. */
  KILN_BOOL = 1,
  KILN_INT8 = 2,
  KILN_INT16 = 3,
  KILN_INT32 = 4,
  KILN_INT64 = 5,
  KILN_UINT8 = 6,
  KILN_UINT16 = 7,
  KILN_UINT32 = 8,
  KILN_UINT64 = 9,
  KILN_FLOAT16 = 10,
  KILN_BFLOAT16 = 11,
  KILN_FLOAT32 = 12,
  KILN_FLOAT64 = 13
};

enum {
  KILN_ARGUMENT_INT = 1,
  KILN_ARGUMENT_UINT = 2,
  KILN_ARGUMENT_REAL = 3,
  KILN_ARGUMENT_ARRAY = 4,       /* `address` is on the device. */
  KILN_ARGUMENT_CONST_ARRAY = 5, /* On the device, and only for a const pointer. */
  KILN_ARGUMENT_STRUCT = 6       /* `address` is on the host, with `size` bytes. */
};

/* Its layout never changes. The functions below fill one. */
typedef struct kiln_argument {
  int32_t kind;
  kiln_element element;
  union {
    int64_t as_int;
    uint64_t as_uint;
    double as_real;
    const void* address;
  } value;
  size_t size;
} kiln_argument;

/* Checks the arguments against the kernel's signature, converts numbers, and puts it on `stream`.
 * That is a cudaStream_t or CUstream; null is the legacy stream of the current context. */
kiln_status kiln_launch(void* stream, const kiln_launch_config* config, const kiln_kernel* kernel,
                        const kiln_argument* arguments, size_t count);

static inline kiln_argument kiln_int(int64_t value) {
  const kiln_argument argument = {KILN_ARGUMENT_INT, KILN_ANY, {value}, 0};
  return argument;
}

static inline kiln_argument kiln_uint(uint64_t value) {
  kiln_argument argument = {KILN_ARGUMENT_UINT, KILN_ANY, {0}, 0};
  argument.value.as_uint = value;
  return argument;
}

static inline kiln_argument kiln_real(double value) {
  kiln_argument argument = {KILN_ARGUMENT_REAL, KILN_ANY, {0}, 0};
  argument.value.as_real = value;
  return argument;
}

static inline kiln_argument kiln_array(void* address, kiln_element element) {
  kiln_argument argument = {KILN_ARGUMENT_ARRAY, element, {0}, 0};
  argument.value.address = address;
  return argument;
}

static inline kiln_argument kiln_const_array(const void* address, kiln_element element) {
  kiln_argument argument = {KILN_ARGUMENT_CONST_ARRAY, element, {0}, 0};
  argument.value.address = address;
  return argument;
}

static inline kiln_argument kiln_struct(const void* address, size_t size) {
  kiln_argument argument = {KILN_ARGUMENT_STRUCT, KILN_ANY, {0}, size};
  argument.value.address = address;
  return argument;
}

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
