PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint test-quick test-slow test-lowest test-latest docs bench gpu

demo: .venv/.library
	$(BIN)/pyrotopics demo --out pyrotopics-demo

test: .venv/.dev
	$(MAKE) -j 2 lint test-quick

lint: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-quick: .venv/.dev
	$(BIN)/pytest -n 2

test-slow: .venv/.dev .venv/.vectors
	$(BIN)/pytest -n 2 -m slow

# Every runtime dependency is pinned at its lower bound in pyproject.toml; pip chooses the rest.
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	sed -nE '/^dependencies/,/^]/s/^ *"([^>]+)>=([^,;"]+)[^;"]*([^"]*)",$$/\1==\2\3/p' pyproject.toml \
		> .venv/lowest/constraints.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/constraints.txt \
		--editable '.[dev]'
	.venv/lowest/bin/pytest -n 2

# The newest release of everything that pyproject.toml admits. uv resolves it, because pip would
# follow any constraints in its own configuration.
test-latest:
	$(PYTHON) -m venv --clear .venv/latest
	.venv/latest/bin/python -m pip install --quiet uv
	.venv/latest/bin/uv pip install --no-config --python .venv/latest/bin/python --upgrade \
		--compile-bytecode --editable '.[dev]'
	.venv/latest/bin/pytest -n 2

docs: .venv/.dev
	$(BIN)/zensical build --clean --strict

# make bench ARGS="papers.csv --period 2"
bench: .venv/.bench
	$(BIN)/python benchmarks/peers.py $(ARGS)

# In the Python at hand, so that its own CUDA build of torch is used and nothing is downloaded.
gpu:
	$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no GPU')"
	$(PYTHON) -m pytest --quiet tests/ops/test_kernels.py tests/test_devices.py -k "kernels or cuda"
	PYTHONPATH=.:$$PYTHONPATH $(PYTHON) benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.library: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev .venv/.bench .venv/.vectors: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@
