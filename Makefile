PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test lint bench publish

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

run: $(INSTALLED)
	$(BIN)/grovebench run quick

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/pytest tests/benchmarks/bench_*.py --benchmark-columns=min,median,max,rounds

publish: $(INSTALLED)
	$(BIN)/python tools/publish.py
