# `make` sets up .venv with morphstore installed, and rebuilds the extension when csrc/ changes.
# This must work with make 3.81, which macOS has.

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && break; done)
TORCH ?= torch==2.13.0
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# Two processes of one thread each: the tests' models are too small to share out. Each takes half
# of the tests in order, so that few fixtures are built twice, and then helps the other. Where a test
# asks for more threads, they must not spin on the other process's core.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal
NATIVE := $(shell find csrc -name '*.h' -o -name '*.cpp' -o -name '*.cu')
NATIVE_TESTS := $(shell find tests/native -name '*.h' -o -name '*.cpp')
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test test-full lint tidy format benchmark clean

install: .venv/installed

# The build tools live in .venv, so that a rebuild compiles only what changed. seqeval has no
# wheel, and needs setuptools-scm to build.
.venv/tools:
	@test -n "$(PYTHON)" || { echo "morphstore needs Python 3.11 or later. Install it, or set PYTHON."; exit 2; }
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet '$(TORCH)' scikit-build-core pybind11 cmake ninja setuptools-scm
	touch $@

.venv/installed: .venv/tools pyproject.toml CMakeLists.txt cmake/cuda.cmake $(NATIVE)
	$(PIP) install --quiet --no-build-isolation --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/morphstore demo

test: install
	$(PYTEST) $(ARGS)

# Every case, many more kills and writers, and then the figures that those must not cost.
test-full: install tidy
	MORPHSTORE_TEST_FULL=1 $(PYTEST) $(ARGS)
	$(BIN)/python tools/benchmark.py workers planning

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE) $(NATIVE_TESTS)

# clang-tidy reads the NEON build only where that is the one compiled, and the CUDA kernel as
# the emulation compiles it.
tidy: install
	$(BIN)/cmake -S . -B build/tidy -G Ninja --log-level=WARNING -DMORPHSTORE_RUNNER=ON \
		-DMORPHSTORE_EMULATE_CUDA=ON -DMORPHSTORE_UNITY=OFF -DCMAKE_BUILD_TYPE=Debug \
		-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python \
		-Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"
	$(BIN)/run-clang-tidy.py -quiet -p build/tidy -extra-arg=-Qunused-arguments

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE) $(NATIVE_TESTS)

benchmark: install
	$(BIN)/python tools/benchmark.py $(ARGS)

clean:
	rm -rf .venv build
