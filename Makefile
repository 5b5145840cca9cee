PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers

.PHONY: demo test peers lint installed

demo: .venv/product
	$(BIN)/partgraph demo -o demo-out

test: .venv/tools
	$(BIN)/pytest -q

# Checks the networks against transformers. PyTorch has an environment of its own, so that the
# other tests show that the product runs without it.
peers: $(PEERS)/tools
	$(PEERS)/bin/pytest -q tests/peers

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

$(PEERS)/bin/python:
	$(PYTHON) -m venv $(PEERS)

$(PEERS)/tools: pyproject.toml | $(PEERS)/bin/python
	$(PEERS)/bin/pip install -q -e ".[peers]"
	touch $@
