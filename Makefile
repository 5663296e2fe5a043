# Each target sets up what it needs in .venv. ARGS goes to the command: make test ARGS='-k vault'

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench
.NOTPARALLEL:

demo: .venv/has-gateway
	$(BIN)/gateway demo $(ARGS)

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto $(ARGS)

# mypy reads the types of the optional libraries, which the tests bring in.
lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-test
	$(BIN)/python -m benchmarks.run $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-gateway: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/has-gateway
