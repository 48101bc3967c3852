# CLUSTER_DIR=.cluster-NAME gives any target a cluster of its own. KUBERNETES=1.30.3 and HELM=3.19.0 pick other versions.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
NODE := .tools/bin/node

KUBERNETES ?= 1.34.3
HELM ?= 4.2.0
CONDA := nodejs=24.16.0 kubernetes-client=$(KUBERNETES) kubernetes-helm=$(HELM) actionlint=1.7.12
CONDA += flux=2.8.8 kyverno-cli=1.17.1

ifeq ($(shell uname -s)-$(shell id -u),Linux-0)
CONDA += kubernetes-server=$(KUBERNETES) kubernetes-node=$(KUBERNETES) etcd=3.4.16 runc=1.4.1 cni-plugins=1.3.0
CONDA += otel-tui=0.7.1
needs = $(if $(shell command -v $(1)),,$(2))
DEBIAN_MISSING := $(strip $(call needs,containerd,containerd) $(call needs,buildah,buildah) \
	$(call needs,catatonit,catatonit) $(call needs,iptables,iptables) $(call needs,ip,iproute2) \
	$(call needs,docker-registry,docker-registry) \
	$(call needs,tini-static,tini) $(if $(shell ldd "$$(command -v busybox)" 2>&1 | grep 'not a dynamic'),,busybox-static))
PROMETHEUS := $(call needs,promtool,.tools/bin/promtool) $(call needs,prometheus,.tools/bin/prometheus)
endif

CONDA_MISSING := $(strip $(foreach pin,$(CONDA),$(if $(wildcard .tools/conda-meta/$(subst =,-,$(pin))-*.json),,$(pin))))

.PHONY: test bench chaos demo up up-bare down format setup tools

test: setup ## Formatter, linter, types and all tests; or ONLY="unit test/e2e/NAME.test.ts"
	@$(NODE) test/runner/main.ts $(or $(ONLY),checks unit quiet e2e disruptive lifecycle)

bench: setup ## Measure against floors and peers, on clusters of its own; or ONLY="admission sidecar"
	@command -v wrk >/dev/null || { echo 'Installing on this machine with apt-get: wrk'; apt-get update -qq && apt-get install -qq wrk >/dev/null; }
	@CLUSTER_DIR=.cluster-bench TAP_TIMEOUT=0 $(NODE) test/bench/main.ts $(ONLY)

chaos: setup ## Run 1,000 Jobs through random faults and check every span; or JOBS=200 SEED=7
	@$(NODE) test/chaos/main.ts

demo: setup ## Run Jobs on a local cluster and print their traces
	@$(NODE) test/demo/main.ts

up: setup ## Start the local cluster with jobtracer in it, or bring a running one up to date
	@$(NODE) test/cluster/main.ts up

up-bare: setup ## The same, without jobtracer
	@$(NODE) test/cluster/main.ts bare

down: ## Stop the local cluster and remove its state
	@if [ -d "$(or $(CLUSTER_DIR),.cluster)" ]; then $(NODE) test/cluster/main.ts down; fi

format: setup ## Format and apply safe lint fixes; or ONLY="PATH ..."
	@$(NODE) node_modules/.bin/biome check --write $(ONLY)

setup: tools $(PROMETHEUS) node_modules/.package-lock.json

tools:
ifneq ($(CONDA_MISSING),)
	@command -v micromamba >/dev/null || { echo 'Install micromamba first: https://mamba.readthedocs.io'; exit 1; }
	@echo 'Installing into .tools from conda-forge: $(CONDA_MISSING)'
	@micromamba $(if $(wildcard .tools/conda-meta),install,create) --yes --quiet --prefix "$(CURDIR)/.tools" \
		--override-channels --channel conda-forge $(CONDA)
endif
ifneq ($(DEBIAN_MISSING),)
	@echo 'Installing on this machine with apt-get: $(DEBIAN_MISSING)'
	@apt-get update -qq
	@DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(DEBIAN_MISSING) >/dev/null
endif

# conda-forge has neither. They are unpacked, as installing would start a server. Debian 12 has both in one package.
.tools/bin/promtool .tools/bin/prometheus: | tools
	@echo 'Unpacking into .tools from Debian: $(@F)'
	@apt-get update -qq
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; chmod 777 "$$work"; cd "$$work"; \
		apt-get download -qq $(@F) 2>/dev/null || apt-get download -qq prometheus; \
		dpkg --extract ./*.deb unpacked; mv unpacked/usr/bin/$(@F) "$(CURDIR)/$@"

# `npm ci` empties node_modules first, which would break a cluster or a test that is running from it.
node_modules/.package-lock.json: package-lock.json | tools
	npm $(if $(wildcard node_modules),install --no-save,ci) --ignore-scripts
	@touch $@
