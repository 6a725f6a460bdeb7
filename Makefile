PYTHON ?= python3
BIN := .venv/bin
# A folder of labelled data, for the recall benchmark and a few tests; see docs/performance.md.
DATA ?=

# Models are cached in the checkout, so nothing here touches your own caches.
export HF_HOME ?= $(CURDIR)/.cache/huggingface
# Or each process that the tests start would compile its modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-core soak test-places test-harnesses test-more-harnesses test-hindsight lint lint-python lint-clients bench screenshot schema fixture released wheel clean

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[offline,dev]'
	touch $@

demo: install
	$(BIN)/python examples/demo.py

lint: install
	$(MAKE) --jobs 2 lint-python lint-clients

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --package protocol.generate
	$(BIN)/lint-imports

lint-clients:
ifneq ($(wildcard .cache/toolchains/pins),)
	$(MAKE) -C clients/typescript lint
	$(MAKE) -C clients/pi lint
	$(MAKE) -C clients/cli lint
	$(MAKE) -C clients/harnesses lint
	$(MAKE) -C clients/go lint
else
	@echo 'SKIPPED the TypeScript and Go linters: run .ci/toolchains'
endif

test: install
	$(MAKE) test-core
	$(MAKE) test-places
	$(MAKE) test-harnesses

# A file's tests may share a daemon, so each file runs on one worker, always in the same order.
test-core: install
	RECALL_TEST_DATA='$(DATA)' $(BIN)/pytest -q -n 3 --dist loadfile --ignore tests/harnesses -m 'not servers'

# Sync through a real sshd and a real SeaweedFS. .ci/places installs them.
test-places: install
	$(BIN)/pytest -q -m servers --ignore tests/harnesses

# The real harnesses against a scripted model. .ci/harnesses installs them.
# Also the viewer, in the Chromium on PATH.
test-harnesses: install
	$(BIN)/pytest -q -n 2 --dist loadfile tests/harnesses -m 'not outside_ci'

# The real Droid and Cline, which CI does not run. The first run installs about 750 MB.
test-more-harnesses: install
	.ci/harnesses droid cline
	$(BIN)/pytest -q tests/harnesses -m outside_ci

# The shared bank against a real Hindsight server. The first run installs about 3 GB.
test-hindsight: install
	PYTHON='$(PYTHON)' .ci/hindsight
	RECALL_TEST_HINDSIGHT=1 $(BIN)/pytest -q --timeout 900 tests/features/bank/test_contract.py

# The fault tests and the slow property tests at full size; see docs/testing.md.
soak: install
	RECALL_SOAK=1 $(BIN)/pytest -v -n 2 --timeout 3600 tests/faults \
		$$(grep -rl --include 'test_*.py' tests.support.scale tests/core tests/features)

bench: install
	$(BIN)/python -m benchmarks $(if $(DATA),--data '$(DATA)') $(if $(ONLY),--only $(ONLY))

screenshot: install
	$(BIN)/python -m examples.screenshot

schema: install
	$(BIN)/python -m recalld_protocol.schema > protocol/schema.json
	$(BIN)/python -m protocol.generate
	$(BIN)/python -m docs.generate

# A store that has been released is never written again; see docs/compatibility.md.
fixture: install
	$(BIN)/python -m tests.formats.make_store $(or $(STORE),$(error Give STORE=name))

released: install
	$(BIN)/python -m tests.formats.interface

wheel: install
	$(BIN)/hatchling build --target wheel

clean:
	rm -rf .venv .cache dist
