NODE := scripts/with-tools node --
KUBE_TOOLS := node etcd kube-apiserver kube-controller-manager kube-scheduler kubectl
KUBE := scripts/with-tools $(KUBE_TOOLS) --
ALL_TOOLS := scripts/with-tools $(KUBE_TOOLS) tofu tflint terraform-provider-google --

BENCH ?= cold-start big-cluster fleet burst cost cleanup

.PHONY: demo test lint jest bench chaos mutants package tools build format

demo: build
	@$(NODE) node cli/steward.js demo

test: tools node_modules/.package-lock.json
	@$(MAKE) --no-print-directory -j2 lint jest

lint: node_modules/.package-lock.json
	$(NODE) npm run --silent lint

jest: build
	$(ALL_TOOLS) npm run --silent jest

bench: build
	for name in $(BENCH); do $(KUBE) node bench/$$name.ts || exit; done

SEED ?= 1
N ?= 200
JOBS ?= 1

chaos: node_modules/.package-lock.json
	@$(NODE) node --max-semi-space-size=32 chaos/main.ts $(SEED) $(N) $(JOBS)

mutants: node_modules/.package-lock.json
	@$(NODE) node chaos/mutate.ts

package: build
	@$(NODE) node scripts/package.ts

tools:
	@$(ALL_TOOLS) true

build: node_modules/.package-lock.json
	@$(NODE) npm run --silent build

format: node_modules/.package-lock.json
	$(NODE) npm run --silent schema
	$(NODE) npm run --silent format

node_modules/.package-lock.json: package-lock.json
	@$(NODE) npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
