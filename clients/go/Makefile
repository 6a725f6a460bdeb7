export PATH := $(abspath ../../.cache/toolchains/bin):$(PATH)
export GOCACHE ?= $(abspath ../../.cache/go)
export CGO_ENABLED := 0

.PHONY: lint

lint:
	test -z "$$(gofmt -d . | tee /dev/stderr)" && go vet ./...
