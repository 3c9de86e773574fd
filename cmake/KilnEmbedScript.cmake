# Writes the source file for kiln_embed. Every byte is escaped, so any content survives.

function(to_literal hex result)
  string(REGEX REPLACE "(................................................)" "\\1\"\n\"" text "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" text "${text}")
  set(${result} "\"${text}\"s" PARENT_SCOPE)
endfunction()

file(READ "${FOLDER}/${NAME}.files" paths)
set(entries "")
foreach(path IN LISTS paths)
  file(RELATIVE_PATH key "${BASE_DIR}" "${path}")
  string(HEX "${key}" key)
  file(READ "${path}" content HEX)
  to_literal("${key}" key)
  to_literal("${content}" content)
  string(APPEND entries "{${key},\n${content}},\n")
endforeach()

if(NAMESPACE)
  string(APPEND NAMESPACE "::")
endif()
file(WRITE "${FOLDER}/${NAME}.cpp" "#include \"${NAME}.hpp\"

#pragma GCC diagnostic ignored \"-Woverlength-strings\"

const std::map<std::string, std::string>& ${NAMESPACE}${NAME}() {
using namespace std::string_literals;
// Never destroyed, so that the destructors of static objects can still use it.
static const auto* const files = new std::map<std::string, std::string>{
${entries}};
return *files;
}
")
