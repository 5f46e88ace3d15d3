PYTHON ?= python3
BIN := .venv/bin
# More than there are cores, since many tests wait for a lease or for another process.
WORKERS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -p no:schemathesis -n $(WORKERS) --dist loadgroup

.PHONY: run test test-quick test-postgres peers lint

run: .venv/.runtime
	$(BIN)/hermit serve $(ARGS)

test: .venv/.development
	$(PYTEST) $(ARGS)

# Those that need no browser, database server or second process: the core's, or those in TESTS.
TESTS ?= tests/gateway tests/agents/store tests/agents/test_states.py $(wildcard tests/sdk/test_*.py)
test-quick: .venv/.development
	$(PYTEST) --quick $(TESTS) $(ARGS)

# What touches the database, again, as a one-node cluster.
test-postgres: .venv/.development
	TEST_DATABASE=postgresql $(PYTEST) $(ARGS) --ignore tests/gateway/cluster \
		tests/gateway tests/api tests/accounts tests/records tests/operations \
		tests/agents/store tests/agents/test_states.py tests/agents/test_migrations.py

# What others wrote, to test against. Tests that lack one are skipped.
peers: .venv/node/.installed .venv/synapse/.installed .venv/frameworks/.installed \
	.venv/judges/.installed

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	@echo "Installing Hermit into .venv; this takes about a minute."
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.development: pyproject.toml plugins/*/pyproject.toml requirements.txt | $(BIN)/python
	@echo "Installing Hermit and its test tools into .venv; this takes a few minutes."
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/node/.installed: | $(BIN)/python
	npm install --no-package-lock --no-audit --no-fund --prefix .venv/node \
		@microsoft/app-manifest@1.1.2 axe-core@4 telegram-test-api@4.2.1
	touch $@

.venv/synapse/.installed: | $(BIN)/python
	$(PYTHON) -m venv .venv/synapse
	.venv/synapse/bin/python -m pip install --quiet matrix-synapse==1.163.2
	touch $@

.venv/frameworks/.installed: tests/agents/frameworks/requirements.txt | .venv/.development
	$(PYTHON) -m venv .venv/frameworks
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/frameworks -r $<
	touch $@

# Without peers, since Tencent's client names the whole program that it is a plugin of.
.venv/judges/.installed: tests/judges/requirements.txt tests/judges/package.json | .venv/.development
	$(PYTHON) -m venv .venv/judges
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/judges -r $<
	cp tests/judges/package.json .venv/judges
	cd .venv/judges && npm install --no-package-lock --no-audit --no-fund --ignore-scripts \
		--legacy-peer-deps
	touch $@
