# Many mappers write into one reducer's pipe, and `make -j` decides how many run at once.
#
#   make -j2 -f path/to/Makefile TABLE=train.csv LABEL=price MODEL=price WORKERS=8
THIS_MAKEFILE := $(lastword $(MAKEFILE_LIST))
TABLE = $(dir $(THIS_MAKEFILE))../data/penguins.csv
LABEL = body_mass_g
MODEL = penguins
WORKERS = 2
PARSE =
BUILD = --time 10s

SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:

BINNED_TABLE := $(MODEL).binned.rec
MAPPERS := $(addprefix mapper-,$(shell seq 0 $$(($(WORKERS) - 1))))
.PHONY: model $(MAPPERS)
.INTERMEDIATE: $(BINNED_TABLE)

# The inner make's stdout is the pipe, so it must print no messages.
model: $(BINNED_TABLE)
	$(MAKE) -f $(THIS_MAKEFILE) -s --no-print-directory $(MAPPERS) | bearpipe merge-updates | bearpipe select -s $(MODEL)

$(BINNED_TABLE): $(TABLE)
	bearpipe parse -l '$(LABEL)' $(PARSE) $< | bearpipe offset-analyse > $@

$(MAPPERS): mapper-%:
	bearpipe build-models --worker $*/$(WORKERS) $(BUILD) $(BINNED_TABLE)
