# Operators see the public headers only.
file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_library(stencilc_operators OBJECT ${sources})
stencilc_join_folders(stencilc_operators)
stencilc_embed_programs(stencilc_operators stencilc::operators filters/kernels/* filters/tiles/*)
target_include_directories(stencilc_operators PUBLIC include PRIVATE .)
target_link_libraries(stencilc_operators PUBLIC stencilc_runtime PRIVATE fmt::fmt)
add_subdirectory(filters/simd)
