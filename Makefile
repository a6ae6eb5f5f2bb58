PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-gluonts generated benchmark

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

# MXNet needs Python 3.11 or older.
benchmark: $(VENV)/.test $(VENV)-mxnet/.ready $(VENV)-torch/.ready
	$(BIN)/python benchmarks/speed.py $(VENV)-mxnet/bin/python $(VENV)-torch/bin/python --chart docs/speed.svg
	$(BIN)/python benchmarks/costs.py

$(VENV)-mxnet/.ready: PACKAGES = mxnet==1.9.1 numpy==1.23.5
$(VENV)-torch/.ready: PACKAGES = torch==2.13.0 numpy
$(VENV)-%/.ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $(PACKAGES)
	touch $@

# docs/operators.md and the editors' stubs, from the operator registry.
generated: $(VENV)/.test
	$(BIN)/python tools/generate.py

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q mxlite
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(BIN)/pip install -q -e '.[test]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/pip install -q -e '.[lint]'
	touch $@
