PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
SPARK := .venv/.spark
PACKAGES := mart warehouse etl olap mining

.PHONY: demo test lint bench install

demo: $(INSTALLED)
	$(BIN)/mart demo

test: $(INSTALLED) $(SPARK)
	$(BIN)/pytest -n 2 --dist loadgroup --doctest-modules tests $(PACKAGES)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) $(SPARK)
	$(BIN)/python benchmarks/run.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

# Apart, since it is 450 MB that `make demo` can do without.
$(SPARK): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[spark]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("mart needs Python 3.15 or newer. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
