PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile -c constraints.txt

# Python compiles only the modules that are imported, and must keep them for the next process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint docs pytest gridworlds

setup: .venv/.developing

demo: .venv/.running
	$(BIN)/python examples/pretrain_then_dqn.py $(ARGS)

test: setup
	$(MAKE) --jobs 2 pytest lint docs

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: setup
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/manual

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

# Other people's games pin old libraries, so they get a venv of their own, which sees ours too.
gridworlds: setup
	$(PYTHON) -m venv .venv-gridworlds
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$(echo .venv-gridworlds/lib/python*/site-packages)/ucf.pth"
	.venv-gridworlds/bin/pip install --quiet --no-deps "setuptools<80" pybind11 \
		gameworld==0.1.0 griddly==1.6.7 gym==0.26.2 gym-notices minihack==1.0.2 nle==1.3.0
	.venv-gridworlds/bin/pip install --quiet "craftax<2"
