# Compiles the files of each folder as one unit. Most of a small file's time goes to its headers, and to
# the templates that its neighbours use too.
function(stencilc_join_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${STENCILC_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(path ${path} DIRECTORY)
    get_filename_component(folder ${path} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

# Parses the common headers once. Only in sanitizer builds, since ccache does not keep what uses a precompiled header.
function(stencilc_precompile_headers target)
  if(STENCILC_SANITIZE)
    target_precompile_headers(${target} PRIVATE <fmt/format.h> <algorithm> <chrono> <cmath> <filesystem> <functional>
                              <map> <memory> <mutex> <numeric> <optional> <set> <span> <sstream> <variant> <vector>)
  endif()
endfunction()
