# Every target first installs what it needs. docs/install.md and CONTRIBUTING.md describe them.
BOARD ?= nano33ble
MODEL ?= default
export BOARD MODEL
export PATH := $(CURDIR)/.tools/bin:$(PATH)

KWS := .venv/bin/gru-kws
DEMO := firmware_templates/demo.wav
# The demo runs on BOARD if QEMU has it.
EMULATED := $(if $(shell grep -s '"qemu"' "firmware_templates/boards/$(BOARD)/board.json"),$(BOARD),mps2-an386)

.PHONY: setup firmware flash test quick lint bench model
.NOTPARALLEL:

firmware:
	@scripts/setup firmware
	@$(KWS) build --model "$$MODEL" --board $(EMULATED) --out build/$(EMULATED) >/dev/null
	@echo "Heard in $(DEMO) by build/$(EMULATED)/kws.elf in QEMU:"
	@$(KWS) detect $(DEMO) --model "$$MODEL" --on $(EMULATED)
	@echo
	@$(KWS) build --model "$$MODEL" --board "$$BOARD" --out "build/$$(basename "$$BOARD")"

flash:
	@scripts/setup firmware
	$(KWS) flash --model "$$MODEL" --board "$$BOARD"

test:
	@scripts/setup test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PATH="$$PWD/.venv/bin:$$PATH" \
		pytest --numprocesses auto --maxprocesses 8 --dist worksteal --durations 10

quick:
	@scripts/setup test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PATH="$$PWD/.venv/bin:$$PATH" \
		pytest -m "not slow" --numprocesses auto --maxprocesses 8 --dist worksteal

lint:
	@scripts/setup lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	scripts/lint-c

bench:
	@scripts/setup bench
	@.venv/bin/python benchmarks/speed.py --model "$$MODEL" $(if $(MHZ),--clock "$(MHZ)")

setup:
	@scripts/setup train
	@echo "Ready. Run: . .venv/bin/activate"

model:
	@scripts/setup model
	.venv/bin/python scripts/make-model "$${KWS_DATA:-datasets}" $(if $(KWS_DATA),,--download) $(OPTIONS)
