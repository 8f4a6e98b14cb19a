file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stencilc_runtime STATIC ${sources})
target_include_directories(stencilc_runtime PUBLIC include PRIVATE .)
target_link_libraries(stencilc_runtime PUBLIC stencilc_compiler PRIVATE stencilc_compiler_internals)

# For the tests.
add_library(stencilc_runtime_internals INTERFACE)
target_include_directories(stencilc_runtime_internals INTERFACE .)
target_link_libraries(stencilc_runtime_internals INTERFACE stencilc_runtime stencilc_compiler_internals)
