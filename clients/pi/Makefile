export PATH := $(abspath ../../.cache/toolchains/bin):$(PATH)
BIN := ../typescript/node_modules/.bin

.PHONY: lint format install

lint: install
	$(BIN)/biome ci --error-on-warnings
ifneq ($(wildcard ../../.cache/harnesses/pi/pin),)
	$(BIN)/tsc --noEmit
else
	@echo "SKIPPED the pi extension's type check, which needs pi's types: run .ci/harnesses"
endif

format: install
	$(BIN)/biome check --write

install:
	$(MAKE) -C ../typescript install
