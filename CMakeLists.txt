cmake_minimum_required(VERSION 3.22)
project(stencilc VERSION 0.1.0 LANGUAGES C CXX)

option(STENCILC_TESTS "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(STENCILC_PYTHON "Build the Python module, which needs nanobind" OFF)
option(STENCILC_MPI "Build the plugin for runs on several ranks, if MPI is found" ON)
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
if(STENCILC_WERROR)
  add_compile_options(-Werror)
endif()

if(STENCILC_SANITIZE)
  set(checks ${STENCILC_SANITIZE})
  if(checks STREQUAL address)
    set(checks address,undefined,fuzzer-no-link)
  endif()
  add_compile_options(-fsanitize=${checks} -fno-sanitize-recover=all -fno-sanitize=function -O1 -gline-tables-only
                      -Wno-deprecated-declarations)
  add_link_options(-fsanitize=${checks} -fuse-ld=lld-19)
endif()

find_package(fmt 9 REQUIRED)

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

# Much of a sanitized build would go to reading the same headers.
if(STENCILC_SANITIZE)
  foreach(layer compiler runtime operators)
    target_precompile_headers(stencilc_${layer} PRIVATE <fmt/format.h> <algorithm> <functional> <map> <memory> <mutex>
                              <optional> <span> <unordered_map> <unordered_set> <variant> <vector>)
  endforeach()
endif()
