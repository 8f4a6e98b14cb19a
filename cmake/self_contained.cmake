# Each binary gets its own copy of what it needs, the C++ library included, and the version scripts hide those copies. So the
# machine's libstdc++ may be of any age, and other packages may bring their own, and their own LLVM. Only libgcc_s stays
# shared, since a process must unwind its threads with one copy of it.
add_link_options(-static-libstdc++ -fuse-ld=lld LINKER:--gc-sections,--as-needed,--strip-all)
# What glibc 2.28 lacks must fail here, and not on a user's machine.
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,-z,defs")
add_compile_options(-ffunction-sections -fdata-sections)
# Before glibc 2.34, std::thread and the reference counts of std::shared_ptr need this library.
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)

find_library(ZLIB_LIBRARY libz.a REQUIRED)
find_library(PNG_LIBRARY libpng.a REQUIRED)
find_package(ZLIB REQUIRED)

# fmt comes as no archive, so its headers serve alone.
find_path(FMT_INCLUDE_DIR fmt/format.h REQUIRED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE ${FMT_INCLUDE_DIR})
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

if(SKBUILD)
  install(DIRECTORY ${STENCILC_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()
