find_package(Catch2 REQUIRED)

# The library, with its private headers.
add_library(stencilc_internals INTERFACE)
target_include_directories(stencilc_internals INTERFACE ../compiler ../runtime ../templates ../templates/include)
target_link_libraries(stencilc_internals INTERFACE stencilc::stencilc fmt::fmt)

# A stand-in for NVRTC and the CUDA driver, which runs the CUDA templates on the CPU.
find_package(Boost 1.74 REQUIRED COMPONENTS context)
file(READ shim/device.in device)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shim/device.in)
file(CONFIGURE OUTPUT device.inc CONTENT "R\"shim(@device@)shim\"" @ONLY)
add_library(cuda_shim MODULE shim/driver.cpp shim/nvrtc.cpp shim/streams.cpp shim/threads.cpp)
stencilc_join_folders(cuda_shim)
target_include_directories(cuda_shim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cuda_shim PRIVATE stencilc_internals Boost::context)
if(STENCILC_SANITIZE STREQUAL address)
  # Its thousands of suspended threads would fill the sanitizer's stack frames, which it then searches on each call.
  target_compile_options(cuda_shim PRIVATE -fsanitize-address-use-after-return=never)
endif()

# A Clang plugin that pauses, or reports another processor, on request.
add_library(clang_shim MODULE shim/clang.cpp)
target_include_directories(clang_shim PRIVATE ../runtime)
target_compile_definitions(clang_shim PRIVATE CLANG_PLUGIN="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libstencilc_clang.so")
target_link_libraries(clang_shim PRIVATE ${CMAKE_DL_LIBS})

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC Catch2::Catch2 stencilc_internals)
target_compile_definitions(test_support PUBLIC SHIM_LIBRARY="$<TARGET_FILE:cuda_shim>" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(test_support cuda_shim)
# Tests spend their time in the product, and compile several times faster without the optimiser.
target_compile_options(test_support PUBLIC -O0)

# Each folder that holds *_test.cpp files becomes one program, test_FOLDER.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM tests REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
add_custom_target(test_programs)
if(STENCILC_SANITIZE)
  # These cases are about generated code, which no sanitizer sees. A filter would bring back the hidden ones.
  set(cases ~[generated]~[.])
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  stencilc_join_folders(test_${folder})
  target_link_libraries(test_${folder} PRIVATE test_support)
  add_test(NAME ${folder} COMMAND test_${folder} ${cases})
  add_dependencies(test_programs test_${folder})
endforeach()

add_library(faults MODULE faults/faults.cpp)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})

# Every build compiles the fuzz target, so that it keeps up with the code.
add_library(fuzz_target OBJECT fuzz/readers.cpp)
target_link_libraries(fuzz_target PUBLIC stencilc_internals)
if(STENCILC_SANITIZE STREQUAL address)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_target -fsanitize=fuzzer)
  add_dependencies(test_programs fuzz_readers)
  add_test(NAME fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run ${PROJECT_BINARY_DIR} quick)
endif()

set(environment STENCILC_BUILD=${PROJECT_BINARY_DIR} STENCILC_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
# The longest go first.
set_tests_properties(differential runtime PROPERTIES COST 1000)
if(STENCILC_PYTHON)
  foreach(folder python filters gradients language irregular particles ranks solvers command embedding arm docs install)
    add_test(NAME ${folder} COMMAND ${Python_EXECUTABLE} -m pytest -q tests/${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()
  set_tests_properties(install ranks command PROPERTIES COST 1000)
  # scripts/setup makes this Python. The other folders' tests of PyTorch and JAX run here too.
  set(frameworks ${PROJECT_SOURCE_DIR}/.frameworks/bin/python)
  if(EXISTS ${frameworks})
    add_test(NAME frameworks WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${frameworks} -m pytest -q -k "frameworks or torch or jax" tests/frameworks tests/docs
                     tests/python/test_torch.py tests/python/test_libraries.py tests/python/test_process.py
                     tests/language/test_complex_hosts.py)
  endif()
  # Many containers set this, and then each of hundreds of processes would compile NumPy again.
  list(APPEND environment PYTHONDONTWRITEBYTECODE=)
  # PyTorch's caches know our version, which stays the same from one commit to the next.
  list(APPEND environment TORCHINDUCTOR_FX_GRAPH_CACHE=0 TORCHINDUCTOR_AUTOGRAD_CACHE=0)
  # Where there is no toolkit, NVRTC comes from pip.
  get_filename_component(prefix ${Python_EXECUTABLE}/../.. ABSOLUTE)
  file(GLOB nvrtc ${prefix}/lib/python*/site-packages/nvidia/cu*/lib/libnvrtc.so.*)
  if(nvrtc)
    list(APPEND environment STENCILC_NVRTC=${nvrtc})
  endif()
endif()
if(STENCILC_SANITIZE)
  # LLVM is not built with the sanitizer. Generated code is not either, so few seeds will do.
  list(APPEND environment TSAN_OPTIONS=ignore_noninstrumented_modules=1 STENCILC_TEST_SEEDS=1000:3)
endif()
get_directory_property(all_tests TESTS)
set_tests_properties(${all_tests} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3000)
