# Each target sets up what it needs. A Python 3 with pip or venv is enough to start.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin
READY := .venv/.ready
QUARTO := .tools/quarto

.PHONY: reproduce setup lab export lint test test-browser test-install bench docs
.DELETE_ON_ERROR:

reproduce: $(READY)
	$(BIN)/statgrav reproduce --out results

setup: $(READY)

lab: $(READY)
	$(BIN)/jupyter lab nbs

# Writes statgrav/ from the notebooks.
export: $(READY)
	$(BIN)/nbdev-export

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Two tests run at a time, so each gets one thread for its linear algebra.
test: export OMP_NUM_THREADS := 1
test: export OPENBLAS_NUM_THREADS := 1
test: lint
	STATGRAV_STRICT_LESSONS=1 $(BIN)/nbdev-test
	$(BIN)/pytest -n 2 --dist worksteal --durations 10

test-browser: $(READY)
	$(BIN)/pytest tests/test_browser.py

test-install: $(READY)
	$(BIN)/pytest tests/test_install.py

bench: $(READY)
	set -e; for name in fit sources explorers functions; do $(BIN)/python benchmarks/$$name.py; done

# Quarto from conda-forge runs only inside its environment, and from a path without spaces.
ifeq ($(shell command -v quarto),)
docs: $(QUARTO)/bin/quarto
docs: WITH_QUARTO := micromamba run --prefix "$(CURDIR)/$(QUARTO)"
endif
docs: $(READY)
	$(WITH_QUARTO) $(BIN)/nbdev-docs --n-workers 2
	@echo "Open _docs/index.html"

$(QUARTO)/bin/quarto:
	@command -v micromamba >/dev/null || { echo "make docs needs quarto or micromamba on PATH" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(QUARTO)" --override-channels -c conda-forge quarto=1.9.38

# An environment is kept unless it has the wrong Python. uv finds or fetches the right one.
$(READY): .python-version constraints.txt pyproject.toml settings.ini setup.py statgrav/__init__.py | $(UV)
	$(BIN)/python --version 2>/dev/null | grep -qF "Python $$(cat .python-version)." \
		|| $(UV) venv --clear --no-project --python "$$(cat .python-version)" .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraints constraints.txt --build-constraints constraints.txt \
		--reinstall-package statgrav --editable ".[dev,cluster]"
	touch $@

# Python starts in /, since here a pyenv shim would obey .python-version, and fail if it lacks that version.
$(UV): TOOLS := $(CURDIR)/.tools/uv
$(UV): INSTALL := install --quiet --constraint "$(CURDIR)/constraints.txt" uv
$(UV): constraints.txt
	rm -rf .tools/uv
	cd / && if $(PYTHON) -m pip --version >/dev/null 2>&1; then $(PYTHON) -m pip $(INSTALL) --target "$(TOOLS)"; \
		else $(PYTHON) -m venv "$(TOOLS)" && "$(TOOLS)/bin/python" -m pip $(INSTALL); fi
	touch $@
