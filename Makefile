PYTHON ?= python3
NEWEST ?= $(shell tools/newest_python.sh)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-newest generated benchmark test-gpu benchmark-gpu

demo: $(VENV)/.base
	$(BIN)/mxlite train

test: $(VENV)/.test
	$(BIN)/pytest -n 2 -q

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A wheel with its required packages alone, on the newest Python and JAX. The tests run away from the source.
NEWEST_TESTS := engine io/test_tables.py sparse parity
test-newest:
	rm -rf $(VENV)-newest build
	$(NEWEST) -m venv $(VENV)-newest
	$(VENV)-newest/bin/pip wheel -q --no-deps -w $(VENV)-newest/wheel .
	$(VENV)-newest/bin/pip install -q $(VENV)-newest/wheel/*.whl pytest pytest-xdist
	$(VENV)-newest/bin/pip list 2>/dev/null | grep -iE '^(jax|numpy) '
	mkdir $(VENV)-newest/run && cp -r setup.cfg tests $(VENV)-newest/run
	cd $(VENV)-newest/run && ../bin/pytest -n 2 -q $(addprefix tests/,$(NEWEST_TESTS)) \
		-k 'not (test_result_is_mxnets and (never or always or image or decode))'

# Other people's libraries, such as `make test-gluonts`: each test_NAME.py in tests/integration. They pin their own
# versions, so each gets an environment, with what NAME.txt lists. NAME.no-deps.txt has those that would bring MXNet.
INTEGRATION := $(patsubst tests/integration/test_%.py,test-%,$(wildcard tests/integration/test_*.py))
.PHONY: $(INTEGRATION)
$(INTEGRATION): test-%:
	$(PYTHON) -m venv $(VENV)-$*
	$(VENV)-$*/bin/pip install -q -e . pytest $(addprefix -r ,$(wildcard tests/integration/$*.txt))
	$(foreach list,$(wildcard tests/integration/$*.no-deps.txt),$(VENV)-$*/bin/pip install -q --no-deps -r $(list))
	$(VENV)-$*/bin/pytest -q -s -m integration tests/integration/test_$*.py

# These two install nothing, since a machine with a GPU has its own builds of JAX and PyTorch: they use $(PYTHON).
test-gpu:
	PYTHONPATH=. $(PYTHON) tools/test_gpu.py

benchmark-gpu:
	PYTHONPATH=$(CURDIR) $(PYTHON) benchmarks/gpu.py

# Every figure of docs/performance.md, in about a quarter of an hour on two cores. The peers are installed unless these
# name Pythons that have them. MXNet needs Python 3.11 or older.
MXNET_PYTHON ?= $(VENV)-mxnet/bin/python
TORCH_PYTHON ?= $(VENV)-torch/bin/python
benchmark: $(VENV)/.test $(patsubst %/bin/python,%/.ready,$(filter $(VENV)-%,$(MXNET_PYTHON) $(TORCH_PYTHON)))
	$(BIN)/python -m compileall -q mxlite
	$(BIN)/python benchmarks/machine.py $(MXNET_PYTHON) $(TORCH_PYTHON)
	$(BIN)/python benchmarks/programs.py $(MXNET_PYTHON)
	$(BIN)/python benchmarks/speed.py $(MXNET_PYTHON) $(TORCH_PYTHON) --chart docs/speed.svg
	$(BIN)/python benchmarks/predicting.py $(MXNET_PYTHON)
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
