VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SEED ?= 1
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)'

# The race detector needs cgo and a supported platform; a dry run tells.
RACE = $(shell go build -race -n ./internal/loop >/dev/null 2>&1 && echo -race $(UNWATCHED))
# SQLite's translated C keeps its memory where the detector cannot see, so watching it would only slow the tests.
UNWATCHED = -gcflags=modernc.org/sqlite/lib=-race=false -gcflags=modernc.org/libc/...=-race=false
# Some tests build and run the binary, which the test cache cannot see.
TEST = go test -count=1 -timeout 20m
WITH_POSTGRES = go run ./internal/store/storetest/withpostgres

.PHONY: help build test test-sqlite test-postgres test-typescript lint settings soak golden bench dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build ./wophost
	$(BUILD) -o wophost ./cmd/wophost

test: test-sqlite test-postgres ## Run every test on both databases; needs only Go

# By default the race detector makes each package's tests sleep for a second as they exit.
test-sqlite: ## Run the tests on SQLite, with the race detector where there is one
	GORACE="atexit_sleep_ms=0 $(GORACE)" $(TEST) $(RACE) ./...

test-postgres: ## Run the tests on a throwaway PostgreSQL, if it is installed
	$(WITH_POSTGRES) $(TEST) ./...

test-typescript: ## Generate a TypeScript client, check its types and run it; needs Node.js 18 and npm
	mkdir -p bin/typescript
	cp -R examples/clients/typescript/. bin/typescript
	cd bin/typescript && npm ci --ignore-scripts --no-audit --no-fund && \
		npx openapi-typescript ../../api/openapi.yaml -o wophost.d.ts && npx tsc
	$(TEST) -run TestAGeneratedTypeScriptClient ./e2e -typescript-program $(CURDIR)/bin/typescript/approve.js

lint: ## Run golangci-lint and go vet on both modules
	golangci-lint run ./... && go vet ./...
	cd bench && golangci-lint run ./... && go vet ./...

settings: ## Write the tables of docs/settings.md from the flags
	go test ./cmd/wophost -run TestSettingsPage -rewrite-settings

soak: ## Kill loaded hosts 200 times on each database and check that nothing is lost
	$(TEST) -v -run TestSoak ./e2e/soak -kills 200 -seed $(SEED)
	$(WITH_POSTGRES) $(TEST) -v -run TestSoak ./e2e/soak -kills 200 -seed $(SEED)
	$(TEST) -run TestAnOutageIsMended ./e2e -outage-runs 1000
	$(WITH_POSTGRES) $(TEST) -run TestAnOutageIsMended ./e2e -outage-runs 1000

golden: export WOPHOST_TEST_BINARY = $(abspath $(BINARY))
golden: ## Have a released BINARY write the golden stores named RELEASE, on both databases
	@test -n "$(BINARY)" -a -n "$(RELEASE)" || { echo 'usage: make golden BINARY=path/to/wophost RELEASE=name'; exit 2; }
	$(TEST) -run TestWriteGoldenStore ./e2e/golden -release $(RELEASE)
	$(WITH_POSTGRES) $(TEST) -run TestWriteGoldenStore ./e2e/golden -release $(RELEASE)

bench: build ## Measure the release build beside its peers; BENCH passes flags
	cd bench && go run . -binary ../wophost $(BENCH)

dist: ## Build release archives and their checksums into dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=wophost_$(VERSION)_$${os}_$$arch; \
		mkdir -p dist/$$name; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/ ./cmd/wophost; \
		cp -R README.md CHANGELOG.md docs examples spec dist/$$name/; \
		if [ $$os = linux ]; then \
			mkdir dist/$$name/deploy; cp deploy/* dist/$$name/deploy/; \
			sed 's/^ARG BINARY=source/ARG BINARY=release/' deploy/Dockerfile > dist/$$name/deploy/Dockerfile; \
		fi; \
		mkdir dist/$$name/api; cp api/openapi.yaml dist/$$name/api/; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 wophost_* > SHA256SUMS

clean: ## Remove what the other targets built
	rm -rf wophost bin dist
