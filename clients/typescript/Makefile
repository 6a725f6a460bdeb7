export PATH := $(abspath ../../.cache/toolchains/bin):$(PATH)

.PHONY: lint format install

lint: install
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc --noEmit

format: install
	node_modules/.bin/biome check --write

install: node_modules/.package-lock.json

# Through `env`, because older makes look a command up in the PATH that they started with.
node_modules/.package-lock.json: package-lock.json
	env npm ci --ignore-scripts --no-audit --no-fund
