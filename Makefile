PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help setup demo up test lint format constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Install the pinned dependencies into .venv

demo: $(INSTALLED) ## Take three orders through a process on a throwaway stack
	@$(BIN)/headrace demo

up: $(INSTALLED) ## Run a local stack that keeps its data in .headrace
	@$(BIN)/headrace up

test: $(INSTALLED) ## Run the tests; ARGS is passed to pytest
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(INSTALLED) ## Fix what ruff can fix
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

constraints: ## Pin the versions that .venv holds now
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Headrace needs Python 3.11 or later. Name one: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing dependencies into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
