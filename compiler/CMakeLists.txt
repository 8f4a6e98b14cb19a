find_package(Boost 1.74 REQUIRED)
find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stencilc_compiler OBJECT ${sources})
stencilc_join_folders(stencilc_compiler)
target_include_directories(stencilc_compiler PUBLIC include PRIVATE .)
target_include_directories(stencilc_compiler SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR})
target_link_libraries(stencilc_compiler PRIVATE stencilc_templates fmt::fmt Boost::headers)

# For the runtime, which sees the IR and the plans.
add_library(stencilc_compiler_internals INTERFACE)
target_include_directories(stencilc_compiler_internals INTERFACE .)
target_link_libraries(stencilc_compiler_internals INTERFACE stencilc_compiler stencilc_templates fmt::fmt)
