PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmark

demo: .venv/core-installed
	$(BIN)/lookalike compare --demo --out demo-results

test: .venv/all-installed
	bash .ci/system-packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

benchmark: .venv/all-installed
	$(BIN)/python -m pip install --quiet -e ".[benchmark]"
	$(BIN)/pytest tests/benchmarks/test_*.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/all-installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[cnn,lab,cluster,test]"
	touch $@
