PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers
NEWEST_PYTHON ?= python3.13

# Between them, these reach every library that the product depends on.
QUICK := tests/core tests/data $(patsubst %,tests/pipeline/test_%.py,api batch cli export)

.PHONY: demo test peers lowest newest lint installed

demo: .venv/product
	$(BIN)/partgraph demo -o demo-out

test: .venv/tools
	$(BIN)/pytest -q -n 2 --dist loadfile

# Checks the networks against transformers, and the exports in the tools that read them. PyTorch has
# an environment of its own, so that the other tests show that the product runs without it.
peers: $(PEERS)/tools
	$(PEERS)/bin/pytest -q tests/peers

# The quick tests on the oldest libraries that pyproject.toml allows, and on the newest Python. Each
# keeps its own compiled kernels, so the two can run at once.
lowest newest: %: .venv/%/tools
	NUMBA_CACHE_DIR="$(CURDIR)/.venv/$@/numba" .venv/$@/bin/pytest -q -p no:cacheprovider $(QUICK)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds a wheel from the last commit, and runs the demo from it outside the checkout.
installed: .venv/product
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" && \
	"$(CURDIR)/$(BIN)/pip" install -q --no-deps --target site "git+file://$(CURDIR)" && \
	PYTHONPATH=site site/bin/partgraph demo --features sift -o out

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch .venv/product $@

.venv/lowest/tools: pyproject.toml | .venv/tools
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install -q --python $(@D) --resolution lowest-direct -e . "pytest>=8"
	touch $@

.venv/newest/tools: pyproject.toml | .venv/tools
	$(BIN)/uv venv -q --clear --python $(NEWEST_PYTHON) $(@D)
	$(BIN)/uv pip install -q --python $(@D) -e . pytest
	touch $@

$(PEERS)/bin/python:
	$(PYTHON) -m venv $(PEERS)

$(PEERS)/tools: pyproject.toml | $(PEERS)/bin/python
	$(PEERS)/bin/pip install -q --no-compile -e ".[peers]"
	touch $@
