# The filters' inner loops, for each instruction set that the processor may turn out to have. On aarch64
# the portable ones are NEON.
set(flags_portable "")
set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
set(sets portable)
# A sanitizer would find the same in each.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT STENCILC_SANITIZE)
  list(APPEND sets avx2 avx512)
  target_compile_definitions(stencilc_operators PRIVATE STENCILC_WIDE_LOOPS)
endif()
foreach(set IN LISTS sets)
  add_library(stencilc_loops_${set} STATIC loops.cpp)
  target_include_directories(stencilc_loops_${set} PRIVATE ../..)
  target_compile_definitions(stencilc_loops_${set} PRIVATE STENCILC_LOOPS=${set}_loops)
  # Without the optimiser they would be of no use, even to a debug build.
  target_compile_options(stencilc_loops_${set} PRIVATE $<$<NOT:$<BOOL:${STENCILC_SANITIZE}>>:-O3> -fno-math-errno
                                                       -fno-trapping-math ${flags_${set}})
  target_link_libraries(stencilc_operators PRIVATE stencilc_loops_${set})
endforeach()
