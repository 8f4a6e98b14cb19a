find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
# The stable ABI applies where scikit-build-core asks for it, as `make wheel` makes it do.
nanobind_add_module(stencilc_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN stencilc ${sources})
stencilc_join_folders(stencilc_python)
# nanobind optimises for size, which would double the time of a small call.
set_source_files_properties(bindings/calls.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(stencilc_python PRIVATE stencilc::stencilc)
target_link_options(stencilc_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(TARGET nanobind-static)
  target_compile_options(nanobind-static PRIVATE -w)
endif()

# The build tree holds a package that works as it is: put build/python on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/stencilc)
set_target_properties(stencilc_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                                 INSTALL_RPATH $ORIGIN)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/stencilc stencilc/*.py stencilc/*.pyi)
foreach(module IN LISTS modules)
  get_filename_component(folder ${package}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/stencilc/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
