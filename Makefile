# Each target does its own set-up. ARGS goes to `zerodim run`: make run ARGS="--op fill_".

PYTHON ?= python3
ARGS ?=
RELEASES ?= 2.8.0 2.9.1 2.10.0 2.11.0 2.12.1 2.13.0 2.14.1 2.15.0 2.16.0
LADDER_PYTHON ?= $(PYTHON)
TESTS ?= not slow
CUDA_WORKERS ?= auto
CUDA_HOST_RELEASE ?= 2.11.0

BIN := .venv/bin
INSTALLED := .venv/.installed
CUDA_HOST := .cuda-host/$(CUDA_HOST_RELEASE)
CUDA_KERNELS := .cuda-kernels/env
RUNTIME := tests/tools/cuda_runtime
RUNTIME_C := $(shell find $(RUNTIME) -name '*.cpp' -o -name '*.h' -o -name '*.c')
RUNTIME_FILES := $(RUNTIME_C) $(addprefix $(RUNTIME)/,build.py ptxas python)

.PHONY: docs schemas kernels run test test-all bench lint chromium ladder noisy cuda

run: $(INSTALLED)
	$(BIN)/zerodim run $(ARGS)

# The tests start hundreds of interpreters, which may be set never to write bytecode themselves.
test: lint chromium
	$(BIN)/python -m compileall -q conformance reference reports strategies
	$(BIN)/pytest -q -n 3 --dist worksteal -m "$(TESTS)" tests
	$(BIN)/zerodim run --target cpu

test-all: TESTS :=
test-all: test

bench: $(INSTALLED)
	PYTHONPATH=tests/tools $(BIN)/python tests/tools/bench/benchmark.py $(ARGS)

# FAULTS takes names, families or options: make faults FAULTS="gradient --no-opinfo".
.PHONY: faults
faults: $(INSTALLED)
	PYTHONPATH=tests/tools $(BIN)/python -m faults $(FAULTS)

# ARGS takes its own options: make sabotage ARGS="--target vmap --sample 50".
.PHONY: sabotage
sabotage: $(INSTALLED)
	PYTHONPATH=tests/tools:tests/support $(BIN)/python -m sabotage $(ARGS)

lint: $(INSTALLED) static
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(RUNTIME_C)

# The pages that come from the rules and the deviations. A test fails while they are stale.
docs: $(INSTALLED)
	$(BIN)/python tests/tools/manual.py docs

schemas: $(INSTALLED)
	$(BIN)/python tests/tools/snapshot_schemas.py > reference/operators/schemas.json

# From the reports and the environments that `make ladder` and `make cuda-host` leave.
KERNEL_TABLE := PYTHONPATH=tests/tools $(BIN)/python tests/tools/kernel_table.py
kernels: $(INSTALLED)
	$(KERNEL_TABLE) reports $(addprefix zerodim-ladder-report/,$(RELEASES)) zerodim-cuda-host-report
	for python in $(BIN)/python $(wildcard $(RELEASES:%=.ladder/%/bin/python)); do \
	  $(KERNEL_TABLE) calls --python $$python && $(KERNEL_TABLE) notes --python $$python || exit; done
	$(KERNEL_TABLE) notes --target aot_eager inductor export onnx
	for python in $(wildcard $(CUDA_HOST)/stand-in/python); do \
	  $(KERNEL_TABLE) calls --python $$python --target cuda --dtype float32 int64 || exit; done
	for python in $(wildcard $(CUDA_KERNELS)/stand-in/python); do for part in calls notes; do \
	  $(KERNEL_TABLE) $$part --python $$python --target cuda || exit; done; done

$(INSTALLED): requirements-dev.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# The folders as one package, for tools that do not install it.
.PHONY: static
static:
	@mkdir -p .static && { test -L .static/zerodim || ln -s .. .static/zerodim; }

chromium:
	@command -v chromium || command -v chromium-browser || command -v google-chrome || { \
	  sudo=$$(test "$$(id -u)" = 0 || echo sudo); \
	  $$sudo apt-get update -qq && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
	    chromium fonts-dejavu-core; }

# Every release is run, whatever became of the ones before it.
ladder: $(INSTALLED)
	@failed=; for release in $(RELEASES); do \
	  python=.ladder/$$release/bin/python; \
	  if $(BIN)/pip list --format freeze | grep -E "^torch==$$release(\+|$$)" >/dev/null; then \
	    python=$(BIN)/python; \
	  elif ! ls -d .ladder/$$release/lib/*/site-packages/torch-*.dist-info >/dev/null 2>&1; then \
	    $(BIN)/uv venv --allow-existing --python $(LADDER_PYTHON) .ladder/$$release && \
	    $(BIN)/uv pip install --python $$python torch==$$release numpy; \
	  fi; \
	  echo "== torch $$release"; \
	  $(BIN)/zerodim run --profile ci --target cpu --python $$python \
	    --out zerodim-ladder-report/$$release $(ARGS) || failed="$$failed $$release"; \
	done; \
	$(BIN)/zerodim report $(addprefix zerodim-ladder-report/,$(RELEASES)) \
	  --out zerodim-ladder-report | tail -n 3; \
	test -z "$$failed" || { echo "Failed on torch$$failed"; exit 1; }

# A kernel that reads unwritten memory fails here every time. It needs glibc and a C compiler.
noisy: $(INSTALLED) static
	$(CC) -O2 -shared -fPIC -o .static/noisy_memory.so tests/tools/noisy_memory.c
	LD_PRELOAD=$(CURDIR)/.static/noisy_memory.so $(BIN)/zerodim run --target cpu $(ARGS)

cuda: export PYTHONPATH := $(CURDIR)/.static$(if $(PYTHONPATH),:$(PYTHONPATH))
cuda: static
	$(PYTHON) tests/tools/gpu_run.py $(CUDA_WORKERS) $(ARGS)

.PHONY: cuda-kernels cuda-kernels-check cuda-faults cuda-host stand-in-platform

# CUDA's kernels on a PTX interpreter, with no GPU. ARGS may name a target, such as inductor@cuda.
cuda-kernels: stand-in-platform $(INSTALLED) $(CUDA_KERNELS)/stand-in/python
	$(BIN)/zerodim run $(if $(filter --target --target=%,$(ARGS)),,--target cuda) \
	  --python $(CUDA_KERNELS)/stand-in/python --out zerodim-cuda-kernels-report $(ARGS)

# The interpreter itself, on torch's kernels, against the CPU's bits.
cuda-kernels-check: stand-in-platform $(CUDA_KERNELS)/stand-in/python
	$(CUDA_KERNELS)/stand-in/python $(RUNTIME)/check.py

# Wrong values planted in CUDA's dispatch, each of which must turn `smoke` red.
cuda-faults: stand-in-platform $(INSTALLED) $(CUDA_KERNELS)/stand-in/python
	PYTHONPATH=tests/tools $(BIN)/python -m faults.cuda --python $(CUDA_KERNELS)/stand-in/python $(ARGS)

# CUDA's host code on the same runtime, with PyPI's wheels for CUDA 13, which carry no PTX.
cuda-host: stand-in-platform $(INSTALLED) $(CUDA_HOST)/stand-in/python
	$(BIN)/zerodim run --target cuda --python $(CUDA_HOST)/stand-in/python \
	  --out zerodim-cuda-host-report $(ARGS)

stand-in-platform:
	@test "$$(uname -sm)" = "Linux x86_64" || \
	  { echo "The stand-in CUDA runtime needs x86-64 Linux, and this is $$(uname -sm)"; exit 2; }
	@command -v $(firstword $(CXX)) >/dev/null || \
	  { echo "The stand-in CUDA runtime needs a C++20 compiler, and there is no $(CXX)"; exit 2; }

$(CUDA_KERNELS)/.installed: | stand-in-platform $(INSTALLED)
	$(BIN)/python $(RUNTIME)/environment.py $(CUDA_KERNELS)
	touch $@

$(CUDA_HOST)/.installed: | stand-in-platform $(INSTALLED)
	$(BIN)/uv venv --allow-existing --python $(LADDER_PYTHON) $(CUDA_HOST)
	$(BIN)/uv pip install --quiet --python $(CUDA_HOST)/bin/python torch==$(CUDA_HOST_RELEASE) numpy
	touch $@

$(CUDA_KERNELS)/stand-in/python $(CUDA_HOST)/stand-in/python: %/stand-in/python: %/.installed $(RUNTIME_FILES)
	$(BIN)/python $(RUNTIME)/build.py $(@D)
