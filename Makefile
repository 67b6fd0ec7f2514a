PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile -c constraints.txt

# Python compiles only the modules that are imported, and must keep them for the next process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint pytest

setup: .venv/.developing

demo: .venv/.running
	$(BIN)/python examples/pretrain_then_dqn.py $(ARGS)

test: setup
	$(MAKE) --jobs 2 lint pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: setup
	$(BIN)/pytest -n 2 --dist worksteal

.venv/.running: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) -e .
	touch $@

.venv/.developing: .venv/.running
	$(PIP) -e ".[dev]"
	touch $@
