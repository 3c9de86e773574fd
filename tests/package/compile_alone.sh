#!/usr/bin/env bash
# compile_alone.sh COMPILER INCLUDE_FOLDER FLAGS HEADER...
set -euo pipefail

[[ -x $1 ]] || { echo "needs $1"; exit 77; }
for header in "${@:4}"; do
  env -u CPATH -u CPLUS_INCLUDE_PATH "$1" -std=c++20 -fsyntax-only -Werror -Wall -Wextra -Wpedantic \
    -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wcast-qual -Wdouble-promotion \
    -Wnon-virtual-dtor -Woverloaded-virtual -Wundef -Wextra-semi -I "$2" $3 \
    -x c++ - <<<"#include <kiln/${header##*/}>"
done
