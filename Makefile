PYTHON ?= python3
BIN := .venv/bin
PLSA := $(BIN)/plsa
INSTALLED := .venv/.installed
PEERS := .venv-peers/.installed

# A folder of archives beside the checkout saves the downloads.
ifneq ($(wildcard ../shared/data),)
export PLSA_DATA_SOURCE ?= $(abspath ../shared/data)
endif

.PHONY: install test lint reproduce demo ladder record tables agreement bench bench-quick
.PHONY: check-release check-slow check-bounds check-cpus check-pythons check-versions

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reproduce: install
	$(PLSA) evaluate configs/movielens.yaml
	@echo
	@if why=$$($(PLSA) download --dataset eachmovie 2>&1); then $(PLSA) evaluate configs/eachmovie.yaml; \
	else echo "Table 1 was not run. $${why#Error: }"; fi

ladder: install
	$(PLSA) evaluate configs/ladder.yaml
	$(PLSA) evaluate configs/ladder.yaml --protocol last-n --out results/ladder-last-n

record: install
	$(PLSA) evaluate configs/record.yaml

tables: install
	$(PLSA) evaluate configs/our-ratings.yaml
	$(PLSA) tune configs/our-lists.yaml --out results/our-lists
	$(PLSA) evaluate results/our-lists/tuned.yaml

$(PEERS): benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	-.venv-peers/bin/pip install --quiet lenskit
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

agreement: install $(PEERS)
	$(BIN)/python -m benchmarks.agreement

# The peers were installed with their bytecode. A checkout has none where Python is told not to write it.
bench: install $(PEERS)
	$(BIN)/python -m compileall -q plsa_cli
	$(BIN)/python -m benchmarks.compare $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.list_races
	$(BIN)/python -m benchmarks.release
	$(BIN)/python -m benchmarks.targets
	$(BIN)/python -m benchmarks.scale $(BENCH_FLAGS)

bench-quick:
	$(MAKE) bench BENCH_FLAGS=--quick

demo: install
	$(PLSA) split configs/demo.yaml --repeats 1 --out results/demo/splits
	$(PLSA) tune configs/demo.yaml --out results/demo
	$(PLSA) evaluate results/demo/tuned.yaml
	$(PLSA) train results/demo/tuned.yaml --model Proposed --out results/demo/model.plsa
	$(PLSA) describe results/demo/model.plsa
	$(PLSA) recommend results/demo/model.plsa --user 1 --top 5

# Needs git, pdflatex with booktabs, pdftotext, chromium, and the oldest and newest Python that we claim.
# Its parts can run side by side: make -j2 check-release
PYTHONS ?= python3.11 python3.13
KERNEL_TESTS := tests/kernels tests/models/test_contract.py tests/models/test_neighbours.py

check-release: lint check-slow check-bounds check-cpus check-pythons check-versions

check-slow: install
	$(BIN)/pytest -m release

check-bounds: install
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(KERNEL_TESTS)

check-cpus: install
	NUMBA_CPU_NAME=generic $(BIN)/pytest $(KERNEL_TESTS)
	if [ "$$(uname -m)" = x86_64 ]; then NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= $(BIN)/pytest $(KERNEL_TESTS); fi

check-pythons:
	set -e; for python in $(PYTHONS); do \
		$$python -m venv --clear .venv-$@; \
		.venv-$@/bin/pip install --quiet --constraint requirements.lock --editable '.[dev]'; \
		.venv-$@/bin/pytest; \
	done

# The lowest versions that pyproject.toml allows, and the newest that there are.
check-versions:
	set -e; for constraints in requirements-lowest.txt /dev/null; do \
		$(PYTHON) -m venv --clear .venv-$@; \
		.venv-$@/bin/pip install --quiet --constraint $$constraints --editable '.[dev]'; \
		.venv-$@/bin/pytest; \
	done
