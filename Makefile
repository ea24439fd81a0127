PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: run test lab bench

run: $(READY)
	$(BIN)/taskcg run

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

lab: $(READY)
	$(BIN)/jupyter lab notebooks/00_tour.ipynb

bench: $(READY)
	$(BIN)/python benchmarks/speed.py $(ARGS)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("taskcg needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[test]'
	touch $@
