#include <kiln/kiln.h>
#include <stdio.h>

#include "scale_code.h"

int main(void) {
  kiln_code* code = NULL;
  if (kiln_code_from_bytes(scale_code, scale_code_size, &code) != KILN_OK) {
    puts(kiln_error_message());
    return 1;
  }
  puts(kiln_code_kernel_signature(code, 0));
  kiln_code_release(code);
  return 0;
}
