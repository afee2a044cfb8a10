PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test speed

demo: .venv/installed
	$(BIN)/clin-assets run
	@echo "First put clin-assets on your path with: source $(BIN)/activate"

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

speed: .venv/installed-test
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[test]'
	touch $@ .venv/installed
