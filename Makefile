PYTHON ?= python3
BIN := .venv/bin
# pip compiles all but an editable package, which under PYTHONDONTWRITEBYTECODE every command would compile again.
COMPILE := $(BIN)/python -m compileall -q clin_assets

.PHONY: demo test browser speed

demo: .venv/installed
	$(BIN)/clin-assets run
	@echo "First put clin-assets on your path with: source $(BIN)/activate"

test: browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# The pages are tested in Chromium: the one on the path, or else Debian's if we may install it, or else Playwright's.
browser: .venv/installed-test
	command -v chromium >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y -q --no-install-recommends chromium; } \
		|| $(BIN)/playwright install chromium

speed: .venv/installed-test
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	$(COMPILE)
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[test]'
	$(COMPILE)
	touch $@ .venv/installed
