PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DATA ?= data

.PHONY: demo test lint bench

demo: $(VENV)/.plain
	$(BIN)/likewise recommend examples/film_club.csv --like Godzilla --like JFK --like Macbeth --explain

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# implicit is built from source, and its GPU half needs more than nvcc.
bench: export IMPLICIT_DISABLE_CUDA = 1
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.speed $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
