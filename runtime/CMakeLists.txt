find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(nlohmann_json 3 REQUIRED)
find_package(PNG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_library(stencilc_runtime OBJECT ${sources})
target_include_directories(stencilc_runtime PUBLIC include PRIVATE .)
target_include_directories(stencilc_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(stencilc_runtime PUBLIC stencilc_compiler PRIVATE stencilc_compiler_internals OpenMP::OpenMP_CXX
                                                                        nlohmann_json::nlohmann_json PNG::PNG ${CMAKE_DL_LIBS})
set_source_files_properties(context.cpp PROPERTIES COMPILE_DEFINITIONS STENCILC_VERSION="${PROJECT_VERSION}")
add_subdirectory(cpu/clang)
add_subdirectory(distributed/mpi)
