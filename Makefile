PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DATA ?= data

SHOP = examples/shop/sales.csv --items examples/shop/products.csv

.PHONY: demo test lint site bench

demo: $(VENV)/.plot
	@echo "A synthetic shop. For someone who bought a tent and a moka pot:"
	@$(BIN)/likewise recommend $(SHOP) --like Tent --like "Moka pot" -k 6 --explain
	@echo "Bought together with a teapot:"
	@$(BIN)/likewise similar $(SHOP) --basket-col invoice --like Teapot -k 4
	@$(BIN)/likewise report $(SHOP) -o report.html

site: $(VENV)/.docs
	$(BIN)/mkdocs build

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

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
