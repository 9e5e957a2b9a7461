# Every target sets up what it needs in .venv, without root.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo install test lint bench clean

demo: $(VENV)/.demo
	$(BIN)/softherm demo $(ARGS)

install: $(VENV)/.demo
	@echo "Installed. Run '. $(BIN)/activate' to have softherm on your PATH."

test: $(VENV)/.dev .venv-sparkplug/.ready
	$(BIN)/pytest -n 4 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

clean:
	rm -rf $(VENV) .venv-sparkplug

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

# The tests' independent Sparkplug decoder pins an old paho, so it lives apart.
.venv-sparkplug/.ready: | .venv-sparkplug/bin/pip
	.venv-sparkplug/bin/pip install --quiet pysparkplug==0.6.1
	@touch $@

$(BIN)/pip .venv-sparkplug/bin/pip: %/bin/pip:
	deploy/make-venv.sh $(PYTHON) $*
