cmake_minimum_required(VERSION 3.22)
project(stencilc VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$"
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "stencilc needs 64-bit Linux on x86-64 or aarch64, but this build is for "
                      "${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

option(STENCILC_TESTS "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(STENCILC_PYTHON "Build the Python module, which needs nanobind" OFF)
option(STENCILC_SELF_CONTAINED "Link every dependency but the C library statically, as `make wheel` does" OFF)
option(STENCILC_UNITY "Compile the files of each folder together" ON)
option(STENCILC_WERROR "Treat warnings as errors" OFF)
set(STENCILC_SANITIZE "" CACHE STRING "address, with UBSan and the fuzzer, or thread; these need Clang 19")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Time goes into generated code, so -O3 would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Option structs are meant to be initialised in part. The interpreter must round as the program says.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
# GCC 12's flow analysis reports faults inside std::variant, std::optional and std::string that are not there.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
endif()
# Text is then read alike on both architectures. GCC would remark on each change to Arm's calling convention.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char -Wno-psabi)
endif()
if(STENCILC_WERROR)
  add_compile_options(-Werror)
endif()

if(STENCILC_SANITIZE)
  set(checks ${STENCILC_SANITIZE})
  if(checks STREQUAL address)
    set(checks address,undefined,fuzzer-no-link)
    # Without the optimiser, the interpreter would take longer than the build.
    add_compile_options(-O1)
  endif()
  add_compile_options(-fsanitize=${checks} -fno-sanitize-recover=all -fno-sanitize=function -gline-tables-only
                      -Wno-deprecated-declarations)
  add_link_options(-fsanitize=${checks} -fuse-ld=lld-19)
endif()

include(CheckCSourceCompiles)
check_c_source_compiles("#include <features.h>\nint main(void) { return sizeof(char[__GLIBC_PREREQ(2, 28) ? 1 : -1]); }"
                        STENCILC_HAS_GLIBC)
if(NOT STENCILC_HAS_GLIBC)
  message(FATAL_ERROR "stencilc needs glibc 2.28 or later, but ${CMAKE_C_COMPILER} builds for an older or another C library.")
endif()

if(STENCILC_SELF_CONTAINED)
  include(cmake/self_contained.cmake)
else()
  find_package(fmt 9 REQUIRED)
endif()
include(cmake/programs.cmake)
include(cmake/units.cmake)

add_subdirectory(templates)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(operators)
add_subdirectory(library)
add_subdirectory(tools)
if(STENCILC_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/install.cmake)

if(STENCILC_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
