# The layers and the C API, as the one library that programs link.
add_library(stencilc SHARED c_api.cpp)
add_library(stencilc::stencilc ALIAS stencilc)
target_compile_features(stencilc PUBLIC cxx_std_20)
foreach(layer compiler runtime operators library)
  target_include_directories(stencilc PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${layer}/include>)
endforeach()
target_link_libraries(
  stencilc PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,stencilc_operators,stencilc_runtime,stencilc_compiler>")
set_target_properties(
  stencilc PROPERTIES LINK_LIBRARY_OVERRIDE WHOLE_ARCHIVE,stencilc_operators,stencilc_runtime,stencilc_compiler
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(stencilc PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions)
if(NOT SKBUILD)
  set_target_properties(stencilc PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
