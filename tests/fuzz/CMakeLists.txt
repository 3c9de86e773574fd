# The parsers are hidden in the library, so these programs take its object files.
add_library(kiln_fuzz_targets STATIC targets.cpp)
kiln_embed(kiln_fuzz_targets NAME fuzz_seeds BASE_DIR ../data
           FILES cache_v1.pack kernel_v1.tune object_code_v3.kiln)
target_compile_features(kiln_fuzz_targets PUBLIC cxx_std_20)
target_include_directories(kiln_fuzz_targets PUBLIC .. ../../include PRIVATE ../../src)
target_link_libraries(kiln_fuzz_targets PUBLIC "$<TARGET_PROPERTY:kiln,LINK_LIBRARIES>")

function(kiln_add_fuzzer name source)
  add_executable(${name} ${source} $<TARGET_OBJECTS:kiln>)
  target_link_libraries(${name} PRIVATE kiln_fuzz_targets ${ARGN})
endfunction()

if(KILN_BUILD_FUZZER)
  kiln_add_fuzzer(kiln_fuzz libfuzzer.cpp -fsanitize=fuzzer)
endif()
if(KILN_BUILD_TESTS)
  find_package(GTest 1.11 CONFIG REQUIRED)
  include(GoogleTest)
  kiln_add_fuzzer(kiln_parser_tests mutations.cpp GTest::gtest_main)
  gtest_discover_tests(kiln_parser_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX host. NO_PRETTY_VALUES
                       PROPERTIES LABELS host)
endif()
