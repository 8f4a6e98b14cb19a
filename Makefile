# Short names for the presets in CMakePresets.json. Each installs the packages that it lacks.
JOBS ?= $(shell nproc)
BIN := $(CURDIR)/.venv/bin
# $(call build,PRESET) configures and builds a preset.
build = cmake --preset $1 --log-level=WARNING >/dev/null && cmake --build --preset $1 -j $(JOBS)
FUZZ_SECONDS ?= 600
# With relative paths, the wheel that the tests build finds its objects in the cache.
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build demo build-all test test-long test-arm lint docs sanitize sanitize-address sanitize-thread sanitize-long fuzz wheel test-wheel compare clean

build:
	@scripts/setup build
	$(call build,release)

demo: build
	build/bin/example_heat

build-all:
	@scripts/setup test
	$(call build,develop)

test: build-all
	ctest --preset develop -j $(JOBS)

test-long: export STENCILC_TEST_LONG := 1
test-long: test

# On x86-64: the tests for aarch64 under qemu. See docs/guides/arm.md.
test-arm:
	@scripts/setup arm
	@scripts/arm-sysroot build-arm/sysroot
	$(call build,arm-peer)
	$(call build,arm)
	scripts/test-arm build-arm-peer build-arm $(JOBS)

lint: build-all docs
	scripts/lint $(JOBS)

# It needs no build. Any warning, such as one for a broken link, is an error.
docs:
	@scripts/setup docs
	$(BIN)/python tools/site/gather.py
	$(BIN)/sphinx-build -q -W -c tools/site -d build-docs/doctrees build-docs/source build-docs/html
	@echo "Open build-docs/html/index.html in a browser."

# Side by side, so that the last test of one does not leave a core idle.
sanitize:
	@scripts/setup test
	$(MAKE) -j 2 sanitize-address sanitize-thread

sanitize-address:
	$(call build,address)
	ctest --preset address$(if $(STENCILC_TEST_LONG),-long) -j $(JOBS)

sanitize-thread:
	$(call build,thread)
	ctest --preset thread

sanitize-long: export STENCILC_TEST_LONG := 1
sanitize-long: sanitize

fuzz:
	@scripts/setup test
	$(call build,fuzz)
	tests/fuzz/run build-fuzz $(FUZZ_SECONDS)

wheel:
	@scripts/setup wheel
	scripts/wheel dist

test-wheel: wheel
	@scripts/setup test
	STENCILC_TEST_WHEEL=$$(echo build-manylinux/checked/*.whl) $(BIN)/python -m pytest -q -o filterwarnings= tests/wheel

compare: build-all
	PYTHONPATH=build/python $(BIN)/python tools/compare/compare.py --out docs/reference/performance
	PYTHONPATH=build/python $(BIN)/python tools/compare/solvers.py
	PYTHONPATH=build/python $(BIN)/python tools/compare/small.py

clean:
	rm -rf build build-arm build-arm-peer build-debug build-address build-thread build-fuzz build-wheel build-manylinux build-docs dist
