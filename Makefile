# Each target sets up its own virtual environment the first time, and again when pyproject.toml changes.
PYTHON ?= python3

.PHONY: demo test test-lowest lint docs

demo: .venv/installed
	.venv/bin/sparsight demo

test: .venv-dev/installed
	.venv-dev/bin/pytest -n 2

# One job of each kind, on the oldest version of each library that pyproject.toml allows.
test-lowest: .venv-dev/installed
	.venv-dev/bin/uv venv --quiet --clear --python .venv-dev/bin/python .venv-lowest
	.venv-dev/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --requirement pyproject.toml
	.venv-dev/bin/uv pip install --quiet --python .venv-lowest . hypothesis pytest pytest-xdist
	.venv-lowest/bin/pytest -n 2 tests/cli/test_one_job_of_each_kind.py

docs: .venv-dev/installed
	.venv-dev/bin/mkdocs build --strict

lint: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy

.venv-dev/installed: EXTRAS = [dev]
.venv/installed .venv-dev/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("sparsight needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS)'
	@touch $@
