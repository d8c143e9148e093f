PYTHON ?= python$(shell cat .python-version)
PROFILE ?= laptop
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Each process takes one thread, so that tests on several cores do not fight over them.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses auto --maxprocesses 4

.PHONY: lab study student book test browser lint benchmarks gpu

# LAB takes a folder and JupyterLab's own options, as in: make lab LAB="--port=8890 --no-browser"
lab: .venv/lab.installed
	$(BIN)/cafno lab $(LAB)

study: .venv/notebooks.installed
	$(BIN)/cafno study --profile $(PROFILE)

student: .venv/notebooks.installed
	$(BIN)/cafno student build/student

book: .venv/book.installed
	rm -rf build/book  # or a renamed page would stay
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs \
		--doctree-dir build/doctrees . build/book
	@echo "Open build/book/index.html"

test: .venv/test.installed lint
	$(PYTEST) tests
	CAFNO_PROFILE=smoke CAFNO_CACHE=$$(mktemp -d) \
		$(PYTEST) --dist loadscope --nbval-lax --nbval-current-env notebooks/*.ipynb

# Needs Chromium, and takes a few minutes.
browser: .venv/browser.installed
	$(BIN)/python -m pytest --quiet tests/browser

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/test.installed
	for name in training seeds precision crossover analysis solvers files reading \
			rivals defaults control floors; do \
		$(BIN)/python benchmarks/$$name.py || exit; done

gpu: .venv/test.installed
	$(BIN)/python benchmarks/gpu.py

.venv/%.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) '.[$*]'
	touch $@
