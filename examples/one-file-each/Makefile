# Each mapper writes a file in MODEL.work. A rerun builds only what is missing, so more WORKERS extend the model.
#
#   make -j2 -f path/to/Makefile TABLE=train.csv LABEL=price MODEL=price WORKERS=8
TABLE := $(dir $(lastword $(MAKEFILE_LIST)))../data/penguins.csv
LABEL = body_mass_g
MODEL = penguins
WORKERS = 2
PARSE =
BUILD = --time 10s

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.PHONY: FORCE

WORK_DIRECTORY := $(MODEL).work
WORKER_FILES := $(patsubst %,$(WORK_DIRECTORY)/worker-%.rec,$(shell seq 0 $$(($(WORKERS) - 1))))

$(MODEL).bear.zst: $(WORKER_FILES)
	bearpipe merge-updates $(WORK_DIRECTORY)/worker-*.rec | bearpipe select -s $@

$(WORKER_FILES): $(WORK_DIRECTORY)/worker-%.rec: $(WORK_DIRECTORY)/binned.rec
	bearpipe build-models --worker $*/$(WORKERS) $(BUILD) $< > $@

$(WORK_DIRECTORY)/binned.rec: $(TABLE) $(WORK_DIRECTORY)/settings
	rm -f $(WORK_DIRECTORY)/worker-*.rec
	bearpipe parse -l '$(LABEL)' $(PARSE) $< | bearpipe offset-analyse > $@

# Rewritten only when a setting changes, which invalidates every other target.
$(WORK_DIRECTORY)/settings: export SETTINGS = $(TABLE) $(LABEL) $(PARSE) $(BUILD)
$(WORK_DIRECTORY)/settings: FORCE
	@mkdir -p $(@D)
	@cmp -s $@ - <<< "$$SETTINGS" || echo "$$SETTINGS" > $@
