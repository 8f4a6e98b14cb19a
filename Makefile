# Short names for the CMake commands. Each installs the packages that it lacks.
JOBS ?= $(shell nproc)
BIN := $(CURDIR)/.venv/bin
CONFIGURE := cmake -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
SANITIZED := $(CONFIGURE) -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None
FUZZ_SECONDS ?= 600

.PHONY: build demo build-all test lint sanitize fuzz wheel compare clean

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

lint: build-all
	scripts/lint $(JOBS)

sanitize:
	@scripts/setup test
	$(SANITIZED) -B build-address -DSTENCILC_SANITIZE=address
	cmake --build build-address -j $(JOBS) -t test_programs
	ctest --test-dir build-address -j $(JOBS) --output-on-failure
	$(SANITIZED) -B build-thread -DSTENCILC_SANITIZE=thread
	cmake --build build-thread -j $(JOBS) -t test_threads
	ctest --test-dir build-thread --output-on-failure -R threads

fuzz:
	@scripts/setup test
	$(SANITIZED) -B build-address -DSTENCILC_SANITIZE=address
	cmake --build build-address -j $(JOBS) -t fuzz_readers
	tests/fuzz/run build-address $(FUZZ_SECONDS)

wheel:
	@scripts/setup test
	scripts/wheel dist

compare: build-all
	PYTHONPATH=build/python $(BIN)/python tools/compare/compare.py --out docs
	PYTHONPATH=build/python $(BIN)/python tools/compare/solvers.py

clean:
	rm -rf build build-address build-thread dist
