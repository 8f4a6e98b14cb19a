# A toolchain file, for building on x86-64 against Debian's arm64 packages. scripts/arm-sysroot unpacks those.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
get_filename_component(CMAKE_SYSROOT ${CMAKE_CURRENT_LIST_DIR}/../build-arm/sysroot ABSOLUTE)

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET aarch64-linux-gnu)
  set(CMAKE_${language}_COMPILER_EXTERNAL_TOOLCHAIN ${CMAKE_SYSROOT}/usr)
endforeach()
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld-19)
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# LLVM's headers are the same for both architectures, so only its libraries come from there.
set(STENCILC_LLVM_LIBRARY ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/libLLVM-19.so CACHE FILEPATH "")
set(STENCILC_CLANG_LIBRARY ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/libclang-cpp.so.19.1 CACHE FILEPATH "")
