PYTHON ?= python3
BIN := .venv/bin
NPM_BIN := .peers/node/node_modules/.bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

.PHONY: install demo test test-long test-install lint peers simulate simulate-votes chaos fuzz test-oracle bench lock clean

install: .venv/installed  ## Set up .venv from the lock file

demo: install  ## Tell the story, with real processes on loopback
	@$(BIN)/passepartout demo

test: .venv/installed-dev  ## Run the tests; those that lack a peer or a server skip
	$(PYTEST) -m "not long"

test-long: .venv/installed-dev  ## Run the slower tests: kills, full disks, several devices, whole stories
	$(PYTEST) -m long

test-install: .venv/installed-dev  ## Install a wheel and a git URL on Python 3.11, 3.12 and 3.13, and run the demo
	$(BIN)/pytest -n auto --maxprocesses 3 tests/install/anywhere.py

lint: .venv/installed-dev peers  ## Check style, types and the layering of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM_BIN)/tsc --project .
	$(NPM_BIN)/prettier --log-level warn --check "{node/web/page,relay/pages}/**/*.{js,css}"

peers:  ## Install other people's DIDComm libraries and the page's checkers, under .peers (needs npm)
	PYTHON=$(PYTHON) tests/peers/install

simulate: .venv/installed-dev  ## Run 1,000 seeded schedules of nodes on a faulty network
	$(BIN)/python -m tests.simulation

simulate-votes: .venv/installed-dev  ## Run 10,000 seeded schedules of five witnesses, one of them dishonest
	$(BIN)/python -m tests.governance.simulation

chaos: .venv/installed-dev  ## Send 10,000 messages while nodes, relays and PostgreSQL are killed
	$(BIN)/python -m tests.chaos

fuzz:  ## Run atheris on each of our parsers for 20 seconds
	test -d .peers/fuzz || $(PYTHON) -m venv .peers/fuzz
	.peers/fuzz/bin/pip install --quiet --disable-pip-version-check atheris -r requirements/base.txt
	.peers/fuzz/bin/python -m tests.fuzz.run --seconds 20

test-oracle: .venv/installed-dev .peers/oracle/model.gguf  ## Ask a real small model (needs llama.cpp's llama-server)
	$(BIN)/pytest -s tests/oracle/real/llama.py

.peers/oracle/model.gguf:
	$(PYTHON) -m venv .peers/oracle
	.peers/oracle/bin/pip install --quiet --disable-pip-version-check gguf huggingface_hub
	.peers/oracle/bin/python tests/oracle/real/convert.py $@

bench: .venv/installed-dev peers  ## Measure against peers and floors
	$(BIN)/python -m bench

lock:  ## Resolve the lock files again (needs uv)
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml \
		-o requirements/base.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml \
		--all-extras --constraint requirements/base.txt -o requirements/dev.txt

clean:
	rm -rf .venv .peers build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements/base.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements/base.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@$(BIN)/python -m compileall -q dag identity governance relay node
	@touch $@

.venv/installed-dev: .venv/installed requirements/dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements/dev.txt
	@touch $@
