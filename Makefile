# Short names for the CMake commands. Each installs the packages that it lacks.
JOBS ?= $(shell nproc)
BIN := $(CURDIR)/.venv/bin
CONFIGURE := cmake -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
SANITIZED := $(CONFIGURE) -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None
FUZZ_SECONDS ?= 600
# With relative paths, the wheel that the tests build finds its objects in the cache.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build demo build-all test test-long lint sanitize sanitize-address sanitize-thread sanitize-long fuzz wheel compare clean

build:
	@scripts/setup build
	$(CONFIGURE) -B build
	cmake --build build -j $(JOBS) -t stencilc_command stencilc_cache example_heat

demo: build
	build/bin/example_heat

build-all:
	@scripts/setup test
	$(CONFIGURE) -B build -DSTENCILC_WERROR=ON -DSTENCILC_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python
	cmake --build build -j $(JOBS)

test: build-all
	ctest --test-dir build -j $(JOBS) --output-on-failure

test-long: export STENCILC_TEST_LONG := 1
test-long: test

lint: build-all
	scripts/lint $(JOBS)

# Side by side, so that the last test of one does not leave a core idle.
sanitize:
	@scripts/setup test
	$(MAKE) -j 2 sanitize-address sanitize-thread

sanitize-address:
	$(SANITIZED) -B build-address -DSTENCILC_SANITIZE=address -DCMAKE_CXX_FLAGS=-fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls
	cmake --build build-address -j $(JOBS) -t test_programs
	ctest --test-dir build-address -j $(JOBS) --output-on-failure $(if $(STENCILC_TEST_LONG),,-E operators)

sanitize-thread:
	$(SANITIZED) -B build-thread -DSTENCILC_SANITIZE=thread
	cmake --build build-thread -j $(JOBS) -t test_threads
	ctest --test-dir build-thread --output-on-failure -R threads

sanitize-long: export STENCILC_TEST_LONG := 1
sanitize-long: sanitize

fuzz:
	@scripts/setup test
	$(SANITIZED) -B build-fuzz -DSTENCILC_SANITIZE=address
	cmake --build build-fuzz -j $(JOBS) -t fuzz_readers
	tests/fuzz/run build-fuzz $(FUZZ_SECONDS)

wheel:
	@scripts/setup test
	scripts/wheel dist

compare: build-all
	PYTHONPATH=build/python $(BIN)/python tools/compare/compare.py --out docs/reference
	PYTHONPATH=build/python $(BIN)/python tools/compare/solvers.py
	PYTHONPATH=build/python $(BIN)/python tools/compare/small.py

clean:
	rm -rf build build-address build-thread build-fuzz build-wheel dist
