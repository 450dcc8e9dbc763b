PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/.base
	$(BIN)/flowtactic demo

test: .venv/.dev
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: .venv/.dev
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/.dev: pyproject.toml constraints-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints-dev.txt -e '.[dev]'
	touch $@ .venv/.base
