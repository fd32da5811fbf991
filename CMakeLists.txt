# Builds the core and its unit tests, which need no server, and writes the compile database.
# The extension itself is built by the Makefile.
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)
    message(FATAL_ERROR "An in-source build would overwrite the Makefile. "
                        "Remove CMakeCache.txt and CMakeFiles, then use: cmake -B build/core")
endif()
project(partials LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RULE_MESSAGES OFF)
separate_arguments(extra_flags UNIX_COMMAND "$ENV{PARTIALS_CXXFLAGS}")
# -O1 compiles the tests much faster than -O2, and runs them nearly as fast.
add_compile_options(-O1 -Wall -Wextra -ffp-contract=off ${extra_flags})
include_directories(src)

option(PARTIALS_SANITIZE "Use ASan and UBSan, and build the fuzzers; needs Clang")
if(PARTIALS_SANITIZE)
    # Optimizing instrumented code takes longer than the tests run.
    add_compile_options(-O0 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all)
    add_compile_options(-fsanitize=address,undefined)
    add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/core/*.cpp)
if(core_sources)
    add_library(core STATIC ${core_sources})
else()
    add_library(core INTERFACE)
endif()

if(PARTIALS_SANITIZE)
    add_library(fuzz_states STATIC test/fuzz/states.cpp)
    target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
    target_compile_options(fuzz_states PRIVATE -fsanitize=fuzzer-no-link)
    # Otherwise the fuzzers would spend their time inside Boost's arithmetic.
    set_source_files_properties(src/core/numbers/integer.cpp
                                PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=fuzzer-no-link")
    foreach(name binary_fuzzer text_fuzzer)
        add_executable(${name} test/fuzz/${name}.cpp)
        target_link_libraries(${name} fuzz_states core -fsanitize=fuzzer)
    endforeach()
endif()

# Each test/unit/*_test.cpp is a program. Other sources there are shared by all of them.
find_package(GTest REQUIRED)
enable_testing()
file(GLOB test_sources CONFIGURE_DEPENDS test/unit/*_test.cpp)
file(GLOB support_sources CONFIGURE_DEPENDS test/unit/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "_test\\.cpp$")
if(support_sources)
    add_library(test_support STATIC ${support_sources})
    link_libraries(test_support)
endif()
foreach(source IN LISTS test_sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} core GTest::gmock_main mpfr gmpxx gmp)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endforeach()

# Never built: it puts the rest of src in the compile database, for clangd and clang-tidy.
find_program(PG_CONFIG pg_config)
if(PG_CONFIG)
    execute_process(COMMAND ${PG_CONFIG} --includedir-server --includedir
                    OUTPUT_VARIABLE server_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(REPLACE "\n" ";" server_includes "${server_includes}")
    file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS src/*.cpp)
    list(FILTER server_sources EXCLUDE REGEX "/src/core/")
    add_library(server_side OBJECT EXCLUDE_FROM_ALL ${server_sources})
    target_include_directories(server_side SYSTEM PRIVATE ${server_includes})
endif()
