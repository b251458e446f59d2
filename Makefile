PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PACKAGES := mart warehouse etl olap mining

.PHONY: demo test lint install

demo: $(INSTALLED)
	$(BIN)/mart demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --doctest-modules tests $(PACKAGES)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("mart needs Python 3.11 or newer. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
