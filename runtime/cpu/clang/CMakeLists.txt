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
if(STENCILC_SELF_CONTAINED)
  # The linker takes only what the plugin reaches, which leaves out Clang's tools and most back ends.
  file(GLOB archives ${llvm_libdir}/libclang*.a ${llvm_libdir}/libLLVM*.a)
  set(llvm_libraries -Wl,--start-group ${archives} -Wl,--end-group ${llvm_libdir}/libzstd.a ZLIB::ZLIB Threads::Threads rt)
else()
  find_library(STENCILC_LLVM_LIBRARY LLVM PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
  find_library(STENCILC_CLANG_LIBRARY clang-cpp PATHS ${llvm_libdir} NO_DEFAULT_PATH REQUIRED)
  set(llvm_libraries ${STENCILC_CLANG_LIBRARY} ${STENCILC_LLVM_LIBRARY})
endif()

add_library(stencilc_clang MODULE plugin.cpp features.cpp disassemble.cpp)
stencilc_join_folders(stencilc_clang)
# The macros of the system's <elf.h> would spoil LLVM's own.
set_source_files_properties(features.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(stencilc_clang SYSTEM PRIVATE ${llvm_includedir})
target_compile_options(stencilc_clang PRIVATE -O1 -fno-rtti -fno-exceptions -fno-sanitize=all)
target_link_libraries(stencilc_clang PRIVATE ${llvm_libraries} ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Kernels take their vector math from it.
  find_library(STENCILC_SLEEF_LIBRARY NAMES sleef REQUIRED)
  target_link_libraries(stencilc_clang PRIVATE ${STENCILC_SLEEF_LIBRARY})
endif()
target_link_options(stencilc_clang PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(stencilc_clang PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
