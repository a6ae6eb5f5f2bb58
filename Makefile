PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-gluonts generated

demo: $(VENV)/.base
	$(BIN)/mxlite train

test: $(VENV)/.test
	$(BIN)/pytest -n 2 -q

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# GluonTS pins an older pandas, so it gets an environment of its own.
test-gluonts:
	$(PYTHON) -m venv $(VENV)-gluonts
	$(VENV)-gluonts/bin/pip install -q -e . pytest gluonts==0.17.0
	$(VENV)-gluonts/bin/pytest -q -s -m integration tests/integration

# docs/operators.md and the editors' stubs, from the operator registry.
generated: $(VENV)/.test
	$(BIN)/python tools/generate.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(BIN)/pip install -q -e '.[test]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/pip install -q -e '.[lint]'
	touch $@
