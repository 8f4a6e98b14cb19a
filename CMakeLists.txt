cmake_minimum_required(VERSION 3.22)
project(stencilc VERSION 0.1.0 LANGUAGES C CXX)

option(STENCILC_TESTS "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(STENCILC_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Option structs are meant to be initialised in part. The interpreter must round as the program says.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(STENCILC_WERROR)
  add_compile_options(-Werror)
endif()

find_package(fmt 9 REQUIRED)

add_subdirectory(templates)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(operators)
add_subdirectory(library)
add_subdirectory(tools)

if(STENCILC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
