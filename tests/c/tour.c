/* Uses all of the C API that needs no GPU. It is both C99 and C++17. */

#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                     \
  if (!(condition)) {                                                        \
    printf("line %d: %s: %s\n", __LINE__, #condition, kiln_error_message()); \
    exit(1);                                                                 \
  }

static kiln_program_options options;

static kiln_status compile(const char* source, const char* name, kiln_code** code) {
  kiln_program* program = NULL;
  kiln_status status = kiln_program_create(source, &options, &program);
  if (status == KILN_OK) {
    status = kiln_compile(program, KILN_LTOIR, &name, name != NULL, code);
  }
  kiln_program_release(program);
  return status;
}

static void link_and_save(void) {
  const char* name = "twice.h";
  const char* text = "__device__ REAL twice(REAL);";
  const char* define = "REAL=float";
  kiln_code* parts[2];
  kiln_code* linked = NULL;
  kiln_code* loaded = NULL;
  kiln_code* copied = NULL;
  const void* bytes = NULL;
  size_t size = 0;

  options.header_names.items = &name;
  options.header_texts.items = &text;
  options.defines.items = &define;
  options.header_names.count = options.header_texts.count = options.defines.count = 1;
  CHECK(compile("#include <twice.h>\n"
                "template <class T> __global__ void k(T* x) { int idle; *x = twice(*x); }",
                "k<float>", &parts[0]) == KILN_OK)
  CHECK(compile("__device__ REAL twice(REAL x) { return 2 * x; }", NULL, &parts[1]) == KILN_OK)
  CHECK(strstr(kiln_code_log(parts[0]), "idle") != NULL)

  CHECK(kiln_link(parts, 1, NULL, KILN_CUBIN, &linked) == KILN_ERROR_LINK)
  CHECK(strstr(kiln_error_log(), "twice(float)") != NULL)
  CHECK(kiln_link(parts, 2, NULL, KILN_CUBIN, &linked) == KILN_OK)
  CHECK(kiln_code_save(linked, "linked.kiln") == KILN_OK)
  CHECK(kiln_code_from_file("linked.kiln", &loaded) == KILN_OK)
  CHECK(kiln_code_serialize(loaded, &bytes, &size) == KILN_OK)
  CHECK(kiln_code_from_bytes(bytes, size - 1, &copied) == KILN_ERROR_FORMAT)
  CHECK(kiln_code_from_bytes(bytes, size, &copied) == KILN_OK)
  CHECK(kiln_code_kernel_count(copied) == 1 && kiln_code_kernel_signature(copied, 1) == NULL)
  CHECK(strcmp(kiln_code_kernel_signature(copied, 0), "k<float>(float*)") == 0)
  CHECK(memcmp(kiln_code_bytes(copied, &size), "\177ELF", 4) == 0 && size > 1000)

  kiln_code_release(parts[0]);
  kiln_code_release(parts[1]);
  kiln_code_release(linked);
  kiln_code_release(loaded);
  kiln_code_release(copied);
  options.header_names.count = options.header_texts.count = options.defines.count = 0;
}

static void fail_in_each_way(void) {
  kiln_code* code = (kiln_code*)&options;
  CHECK(compile("__global__ void k() { oops; }", NULL, &code) == KILN_ERROR_COMPILE && !code)
  CHECK(strstr(kiln_error_log(), "\"oops\" is undefined") != NULL && kiln_error_driver_code() == 0)
  CHECK(kiln_code_from_file("absent", &code) == KILN_ERROR_FILE && *kiln_error_log() == 0)
  CHECK(compile(NULL, NULL, &code) == KILN_ERROR_ARGUMENT)
  CHECK(compile("", NULL, NULL) == KILN_ERROR_ARGUMENT)
  CHECK(kiln_launch(NULL, NULL, NULL, NULL, 0) == KILN_ERROR_ARGUMENT)
  options.flags = KILN_OPTION_LTO;
  CHECK(compile("", NULL, &code) == KILN_ERROR_ARGUMENT)
}

static void take_structs_of_other_releases(void) {
  struct {
    kiln_program_options known;
    size_t added;
  } later;
  kiln_program* program = NULL;
  later.known = options;
  later.known.flags = 0;
  later.known.size = sizeof later;
  later.added = 0;
  CHECK(kiln_program_create("", &later.known, &program) == KILN_OK)
  kiln_program_release(program);
  later.added = 1;
  CHECK(kiln_program_create("", &later.known, &program) == KILN_ERROR_ARGUMENT)
  later.known.size = sizeof(void*);
  CHECK(kiln_program_create("", &later.known, &program) == KILN_ERROR_ARGUMENT)
}

int main(void) {
  options.size = sizeof options;
  options.name = "tour.cu";
  link_and_save();
  fail_in_each_way();
  take_structs_of_other_releases();
  puts(kiln_version());
  return 0;
}
