PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
# The environment variables, unlike --constraint, also pin the build backend.
PIP_INSTALL := PIP_CONSTRAINT=$(CONSTRAINTS) PIP_BUILD_CONSTRAINT=$(CONSTRAINTS) $(BIN)/pip install -q

.PHONY: demo test test-latest update-constraints lint docs

demo: $(VENV)/runtime-installed
	$(BIN)/hemiflow demo

test: $(VENV)/dev-installed
	$(BIN)/hemiflow models fetch
	$(BIN)/pytest -q -m 'not real_time' -n auto --maxprocesses 4
	$(BIN)/pytest -q -m real_time

# Runs the tests on the newest versions that pyproject.toml allows, in a separate environment.
test-latest:
	rm -rf .venv-latest
	$(MAKE) test VENV=.venv-latest CONSTRAINTS=

# Run it with the oldest supported Python, whose newest libraries also install on the later ones.
update-constraints: test-latest
	.venv-latest/bin/pip install -q --upgrade setuptools
	echo '# Tested versions. `make update-constraints` rewrites this file.' > constraints.txt
	.venv-latest/bin/pip list --format=freeze --exclude hemiflow --exclude pip >> constraints.txt

# mypy and import-linter do not follow the mapping of directories to packages, so they read an installed copy.
lint: $(VENV)/dev-installed node_modules/.package-lock.json
	npm exec --no -- eslint .
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(PIP_INSTALL) --no-deps --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p hemiflow
	cd build/installed && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml
	rm -rf build

docs: $(VENV)/runtime-installed
	$(BIN)/hemiflow nodes --markdown > docs/reference/nodes.md

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --no-audit --no-fund

$(VENV)/runtime-installed: pyproject.toml $(CONSTRAINTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hemiflow needs Python 3.11 or newer: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) -e .
	touch $@

$(VENV)/dev-installed: $(VENV)/runtime-installed
	$(PIP_INSTALL) -e '.[dev]'
	touch $@
