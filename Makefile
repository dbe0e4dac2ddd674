# docs/testing.md says what each target covers.

LINTER_VERSION := v2.15.0

DIST := bin/dist
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64

INSTALL := compat-tests/tools/install
JAVA_SOURCES := $(wildcard compat-tests/clients/java/*.java)
JAVA_DRIVER := compat-tests/clients/kafka-clients
STREAMS_SOURCES := $(wildcard compat-tests/clients/streams/*.java)
PYTHON := .tools/python/bin/python
PYTHON_STAMP := .tools/python/installed
PYTHON_SOURCES := $(wildcard compat-tests/clients/*/*.py) docs/examples
LINTER_STAMP := .tools/golangci-lint-$(LINTER_VERSION)

# Go cannot see that these tests depend on the binary that they build, so it must not cache their results.
COMPAT_TEST := go test -count=1
EXACTLY_ONCE_TEST := $(COMPAT_TEST) -tags compat,slow ./compat-tests/exactlyonce -timeout 30m
MATRIX_TEST := $(COMPAT_TEST) -tags compat,slow ./compat-tests/matrix -timeout 3h

# Only the race detector needs C. Everything else shares one build cache.
export CGO_ENABLED := 0

# Homebrew leaves its JDK off the path.
ifeq ($(shell uname),Darwin)
export PATH := $(shell brew --prefix)/opt/openjdk/bin:$(PATH)
endif

.PHONY: build cross test test-go test-compat parity test-full test-tools test-cluster test-zookeeper test-readme test-image compat-kafka bench bench-zookeeper lint tools linter clean
.PHONY: test-transactions test-streams test-connect test-transactions-tool test-consumer-protocol test-delivery suites lint-python
.PHONY: lint-javascript matrix dist test-install test-volume test-chaos chaos
.PHONY: simulate test-defences fuzz test-limits soak record samples

build:
	go build -o bin/ ./cmd/klamm

dist:
	@$(INSTALL) zip
	for platform in $(PLATFORMS); do \
		out="$(abspath $(DIST))/klamm-$$platform" && rm -rf "$$out" "$$out.zip" && mkdir -p "$$out" && cp LICENSE README.md "$$out" && \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -ldflags='-s -w' -o "$$out/" ./cmd/klamm && \
		(cd "$$out" && case $$platform in windows-*) zip -q "$$out.zip" * ;; *) tar -czf "$$out.tar.gz" * ;; esac) && \
		rm -r "$$out" || exit; \
	done
	cd "$(DIST)" && shasum -a 256 klamm-* >SHA256SUMS

# The result is thrown away, so a third of the time is saved by not optimizing it.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...
	GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l -dwarf=false' ./...

test: test-go test-compat parity test-chaos

test-go:
	@$(INSTALL) cc
	CGO_ENABLED=1 go test -race ./...
	go test -run Allocations .

test-compat: tools
	@$(INSTALL) chromedriver
	$(COMPAT_TEST) -tags compat $$(go list -tags compat ./compat-tests/... | grep -Ev '/(parity|chaos)$$') ./internal/auth/keys ./internal/metadata/zookeeper $(ARGS)

# Its scenarios mostly wait for Kafka, so more of them run at once than there are cores.
parity: tools
	cd compat-tests/parity && $(COMPAT_TEST) -tags compat -parallel 8 $(ARGS)

test-chaos: tools
	cd compat-tests/chaos && $(COMPAT_TEST) -tags compat $(ARGS)

chaos: tools
	cd compat-tests/chaos && $(COMPAT_TEST) -tags compat -v -timeout 0 -seeds 20 -length 3m $(ARGS)

simulate:
	go test ./replica -run 'EveryElectableReplica|SeedOfTheSimulation' -v -timeout 0 -seeds 10000 $(ARGS)

test-defences:
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/defences -v -timeout 60m $(ARGS)

fuzz:
	internal/fuzztest/run $(ARGS)

test-limits:
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/limits -v -timeout 30m $(ARGS)

soak: .tools/zookeeper
	@$(INSTALL) jdk
	cd compat-tests/soak && $(COMPAT_TEST) -tags compat,slow -v -timeout 0 $(ARGS)

record:
	RECORD=1 go test -count=1 -run '^TestPromised' ./cmd/klamm ./internal/config ./internal/promise ./internal/telemetry

samples: tools
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/stored -run '^TestWriteSamples' $(ARGS)

test-full: test lint cross test-tools test-cluster test-zookeeper test-readme test-image compat-kafka
test-full: test-transactions test-streams test-connect test-transactions-tool test-consumer-protocol test-delivery suites
test-full: matrix test-volume test-install chaos simulate test-defences fuzz test-limits soak

test-tools: tools
	$(COMPAT_TEST) -tags compat,slow ./compat-tests -run '^TestTool' -timeout 20m $(ARGS)

test-cluster: tools
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/cluster -parallel 2 -timeout 30m $(ARGS)

test-zookeeper: .tools/zookeeper
	@$(INSTALL) jdk
	$(COMPAT_TEST) -tags compat,slow ./internal/metadata/zookeeper -run '^TestEnsemble' $(ARGS)

test-transactions: tools $(PYTHON_STAMP)
	$(EXACTLY_ONCE_TEST) -run '^TestJob' $(ARGS)

test-streams: tools .tools/word-count
	$(EXACTLY_ONCE_TEST) -run '^TestStreams' $(ARGS)

test-connect: tools .tools/connect
	$(EXACTLY_ONCE_TEST) -run '^Test(Connect|MirrorMaker)' $(ARGS)

test-transactions-tool: tools
	$(EXACTLY_ONCE_TEST) -run '^TestTool' $(ARGS)

test-consumer-protocol: tools $(PYTHON_STAMP)
	$(EXACTLY_ONCE_TEST) -run '^TestConsumerProtocol' $(ARGS)

test-delivery: tools $(PYTHON_STAMP)
	$(EXACTLY_ONCE_TEST) -run '^TestDelivery' $(ARGS)

suites: .tools/zookeeper
	@$(INSTALL) jdk
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/suites -v -timeout 70m $(ARGS)

test-readme:
	@$(INSTALL) kcat git
	$(COMPAT_TEST) -tags compat,slow ./compat-tests -run '^TestReadme' $(ARGS)

test-image:
	@$(INSTALL) kcat buildah busybox bash-static
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/containers -run '^TestImage' -timeout 20m $(ARGS)

test-volume: tools .tools/connect
	$(COMPAT_TEST) -tags compat,slow ./compat-tests/containers -run '^TestVolume' $(ARGS)

test-install:
	@$(INSTALL) kcat git
	$(COMPAT_TEST) -tags compat,slow ./compat-tests -run '^TestInstall' -timeout 40m $(ARGS)

compat-kafka: tools .tools/kafka-3.9
	COMPAT_BROKER=kafka $(COMPAT_TEST) -tags compat ./compat-tests -timeout 30m $(ARGS)
	$(if $(ARGS),,COMPAT_BROKER=kafka $(MATRIX_TEST))

matrix: tools $(if $(filter kafka,$(COMPAT_BROKER)),.tools/kafka-3.9)
	$(MATRIX_TEST) $(ARGS)

bench: tools
	go run -tags compat ./compat-tests/bench $(ARGS)

bench-zookeeper: .tools/zookeeper
	@$(INSTALL) jdk
	$(COMPAT_TEST) -tags compat ./internal/metadata/zookeeper -run '^$$' -bench . $(ARGS)

lint: linter lint-python lint-javascript
	.tools/bin/golangci-lint run ./...
	for module in compat-tests/clients/*/go.mod; do (cd $${module%/*} && "$(CURDIR)/.tools/bin/golangci-lint" run ./...) || exit; done

lint-python: $(PYTHON_STAMP)
	$(PYTHON) -m ruff check --no-cache .
	$(PYTHON) -m ruff format --no-cache --check .
	$(PYTHON) -m mypy --config-file compat-tests/tools/python/mypy.ini $(PYTHON_SOURCES)

lint-javascript: .tools/kafkajs
	cd $< && node_modules/.bin/eslint && node_modules/.bin/tsc
	rm -rf .tools/console && mkdir .tools/console && ln -s ../kafkajs/node_modules .tools/console
	cd internal/console && cp -R static types.d.ts tsconfig.json eslint.config.mjs ../../.tools/console
	cd .tools/console && node_modules/.bin/eslint && node_modules/.bin/tsc

tools: .tools/kafka .tools/java .tools/zookeeper
	@$(INSTALL) kcat jdk curl openssl

linter: $(LINTER_STAMP)

clean:
	rm -rf bin .tools

# Each folder is filled under another name, so that an interrupted run leaves nothing that looks finished.
.tools/kafka .tools/kafka-3.9 .tools/zookeeper .tools/streams .tools/connect: .tools/%: compat-tests/tools/%/pom.xml
	@$(INSTALL) kcat jdk maven
	rm -rf $@.new
	mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DoutputDirectory="$(CURDIR)/$@.new"
	rm -rf $@ && mv $@.new $@

.tools/java: $(JAVA_SOURCES) .tools/kafka
	@$(INSTALL) jdk
	rm -rf $@.new
	javac --release 17 -proc:none -Xlint:all -Werror -cp '.tools/kafka/*' -d $@.new $(JAVA_SOURCES)
	rm -rf $@ && mv $@.new $@

# A run without a broker fills an archive of classes, with which the driver starts faster.
.tools/kafka-clients-%: $(JAVA_DRIVER)/%/pom.xml $(JAVA_DRIVER)/warm-up.jsonl $(wildcard $(JAVA_DRIVER)/*/*.java)
	@$(INSTALL) jdk maven
	rm -rf $@.new
	mvn --batch-mode --quiet --file $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DoutputDirectory="$(CURDIR)/$@.new"
	javac --release 17 -proc:none -Xlint:all -Werror -cp '$@.new/*' -d $@.new/classes \
		$(JAVA_DRIVER)/common/*.java $(JAVA_DRIVER)/$(if $(filter 0.%,$*),old,modern)/*.java
	jar --create --file $@.new/driver.jar -C $@.new/classes .
	rm -rf $@ && mv $@.new $@
	java -XX:ArchiveClassesAtExit=$@/classes.jsa -XX:+UseSerialGC -Xlog:disable -cp '$@/*' Driver \
		<$(JAVA_DRIVER)/warm-up.jsonl >$@/warm-up.log 2>&1

.tools/word-count: $(STREAMS_SOURCES) .tools/streams
	@$(INSTALL) jdk
	rm -rf $@.new
	javac --release 17 -proc:none -Xlint:all -Werror -cp '.tools/streams/*' -d $@.new $(STREAMS_SOURCES)
	rm -rf $@ && mv $@.new $@

# A virtual environment cannot be renamed, so a file says that it is finished.
$(PYTHON_STAMP): compat-tests/tools/python/requirements.txt compat-tests/clients/confluent-kafka/requirements.txt
	@$(INSTALL) python
	python3 -m venv --clear $(@D)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

.tools/python-%/installed: compat-tests/clients/%/requirements.txt
	@$(INSTALL) python
	python3 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# The driver runs from a copy: Node looks for packages beside the sources, where "go test ./..." would find them too.
.tools/kafkajs: $(wildcard compat-tests/clients/kafkajs/*)
	@$(INSTALL) node
	rm -rf $@.new && mkdir -p $@.new && cp $^ $@.new
	cd $@.new && npm ci --prefer-offline --ignore-scripts --no-audit --no-fund --loglevel error
	rm -rf $@ && mv $@.new $@

$(LINTER_STAMP):
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
	touch $@
