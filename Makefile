PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest test-browsers soak lint kafka bench dashboard rules pins

demo: .venv/.product
	$(BIN)/monitor demo

# Tests start the monitor hundreds of times, so it is compiled once. Half of their time is spent waiting for services,
# so there are more processes than cores. Reordering would leave the files with a few long tests for last.
test: .venv/.development
	$(BIN)/python -m compileall -q monitor
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder --ignore tests/browsers

# The tests that need no broker, browser or Prometheus server, with each library at the floor that pyproject.toml sets.
test-lowest: .venv-lowest/.development
	.venv-lowest/bin/pytest --numprocesses 3 --dist loadfile --ignore tests/end_to_end --ignore tests/sources/kafka \
		--ignore tests/page --ignore tests/browsers --ignore tests/deployment

# The live page on Kafka, in Chromium and Firefox. `make test-browsers SCREENSHOTS=folder` keeps a picture of each step.
test-browsers: .venv/.development
	$(BIN)/pytest tests/browsers

# Each kind of broker fault once. `make soak ROUNDS=4` is the whole of it.
soak: .venv/.development
	$(BIN)/python -m benchmarks.soak --rounds $(or $(ROUNDS),1)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.development
	$(BIN)/python -m tests.services.kafka

bench: .venv/.development
	$(BIN)/python -m benchmarks.speed $(SECTIONS)

dashboard: .venv/.development
	$(BIN)/python -m tools.dashboard

rules: .venv/.development
	$(BIN)/python -m tools.rules

# Moves every pin to the newest release that pyproject.toml allows. Needs uv.
pins:
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras pyproject.toml -o constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/.product

.venv-lowest/.development: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '"[a-z0-9-]+(\[[a-z0-9,]+\])?>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-lowest/floors.txt
	.venv-lowest/bin/pip install --quiet -c .venv-lowest/floors.txt -e '.[fast,parquet,registry]' \
		pandas polars psutil pytest pytest-xdist scikit-learn trustme
	touch $@
