# `make run` and `make test` each set up all that they need in .venv. They need Python 3.11 or later.

PYTHON ?= python3
BIN = .venv/bin
LIBRARIES = $(CURDIR)/.venv/qt-libraries
WITH_QT = LD_LIBRARY_PATH="$(LIBRARIES)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
# Or each process that the tests start would compile Orange and its libraries anew.
WITH_BYTECODE = PYTHONDONTWRITEBYTECODE=
EXAMPLE = orangecontrib/mil/tutorials/10-musk.ows

.PHONY: run test lint

run: .venv/installed
	$(BIN)/python -m orangecontrib.mil
	@if [ -n "$$DISPLAY$$WAYLAND_DISPLAY" ] || [ "$$(uname)" = Darwin ]; then \
	    $(WITH_QT) $(BIN)/python -m Orange.canvas --no-welcome $(EXAMPLE); \
	else \
	    echo "There is no display, so the example workflow was not opened."; \
	fi

test: .venv/installed
	$(WITH_QT) $(WITH_BYTECODE) $(BIN)/pytest --numprocesses 2 --dist worksteal $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Installing copies the icons, and makes the F1 help from the docs.
.venv/installed: setup.py pyproject.toml $(wildcard icons/* docs/*.md docs/widgets/*.md) | .venv/qt-libraries
	$(BIN)/pip install --quiet --no-compile --editable ".[qt,dev]"
	touch $@

.venv/qt-libraries:
	$(PYTHON) -m venv .venv
	sh tools/qt-libraries.sh "$(LIBRARIES)" || echo "Qt may lack libraries: see docs/installing.md"
	mkdir -p $@
