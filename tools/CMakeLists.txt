find_package(CLI11 2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(stencilc_tools STATIC ${sources})
stencilc_join_folders(stencilc_tools)
target_include_directories(stencilc_tools PUBLIC .)
target_link_libraries(stencilc_tools PUBLIC stencilc::stencilc fmt::fmt CLI11::CLI11)

function(stencilc_tool target folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${target} ${sources})
  stencilc_join_folders(${target})
  target_link_libraries(${target} PRIVATE stencilc_tools)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_compile_definitions(${target} PRIVATE STENCILC_VERSION="${PROJECT_VERSION}")
  # The tools only wait for the library, and CLI11 is slow to optimise.
  target_compile_options(${target} PRIVATE -O0)
endfunction()

stencilc_tool(stencilc_command stencilc stencilc)
stencilc_tool(stencilc_cache cache stencilc-cache)
find_package(nlohmann_json 3 REQUIRED)
target_link_libraries(stencilc_cache PRIVATE nlohmann_json::nlohmann_json)
# It formats tens of thousands of entries.
set_source_files_properties(cache/report.cpp cache/look.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(STENCILC_TESTS)
  stencilc_tool(stencilc_bench bench stencilc-bench)
endif()
