PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo lint

test: .venv/dev.installed
	$(BIN)/pytest -q -n auto

demo: .venv/local.installed
	@$(BIN)/python examples/demo/demo.py

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The stem names the extra to install.
.venv/%.installed: pyproject.toml | $(BIN)/python
	@echo "Installing codeguard with its '$*' extra into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@$(BIN)/python -m compileall -q codeguard toolboxes memory benchmarks
	@touch $@
