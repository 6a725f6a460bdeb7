# Checks the plugins that run inside harnesses. They are loaded as they are, so nothing is built.
export PATH := $(abspath ../../.cache/toolchains/bin):$(PATH)
BIN := ../typescript/node_modules/.bin

.PHONY: lint format install

lint: install
	$(BIN)/biome ci --error-on-warnings
	$(BIN)/tsc --noEmit

format: install
	$(BIN)/biome check --write

install:
	$(MAKE) -C ../typescript install
