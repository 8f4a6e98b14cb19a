# LLVM lives in a plugin of its own, so that all else builds and runs without it.
set(STENCILC_LLVM_VERSION 19 CACHE STRING "The major version of LLVM and Clang to compile kernels with")
find_program(STENCILC_LLVM_CONFIG NAMES llvm-config-${STENCILC_LLVM_VERSION} llvm-config
             HINTS /usr/lib/llvm-${STENCILC_LLVM_VERSION}/bin)
if(NOT STENCILC_LLVM_CONFIG)
  message(WARNING "LLVM ${STENCILC_LLVM_VERSION} was not found, so the cpu target will not be available")
  return()
endif()
foreach(part version includedir libdir)
  execute_process(COMMAND ${STENCILC_LLVM_CONFIG} --${part} OUTPUT_VARIABLE llvm_${part}
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "${STENCILC_LLVM_CONFIG} is LLVM ${llvm_version}; stencilc needs 19 or later")
endif()
find_library(STENCILC_LLVM_LIBRARY LLVM PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
find_library(STENCILC_CLANG_LIBRARY clang-cpp PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)

add_library(stencilc_clang MODULE plugin.cpp disassemble.cpp)
target_include_directories(stencilc_clang SYSTEM PRIVATE ${llvm_includedir})
target_compile_options(stencilc_clang PRIVATE -O1 -fno-rtti -fno-exceptions -fno-sanitize=all)
target_link_libraries(stencilc_clang PRIVATE ${STENCILC_CLANG_LIBRARY} ${STENCILC_LLVM_LIBRARY} ${CMAKE_DL_LIBS})
target_link_options(stencilc_clang PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(stencilc_clang PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
