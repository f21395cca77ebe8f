# Lint. Stamps keep it incremental.

.PHONY: lint lint-deep format

CLANG_FORMAT ?= $(shell command -v clang-format-14 || echo clang-format)
CLANG_TIDY ?= $(shell command -v clang-tidy-14 || echo clang-tidy)
C_FILES := $(shell find $(wildcard bpf include user tests) -name '*.[ch]')
SCRIPTS := .ci/run $(shell find tests user -name '*.sh' -o -name '*.bash')
# Another architecture's sources need that architecture's system headers.
TIDY_FILES := $(sort $(SOURCES) $(filter-out user/arch/% $(FOREIGN),$(filter %.c,$(C_FILES))))
TIDY_STAMPS := $(TIDY_FILES:%=$(BUILD)/lint/%.tidy)
TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),-std=gnu11 $(INCLUDES) -Itests)

# How many steps the path analyser may take in a function. Its own default takes eight times as long: see lint-deep.
ANALYZER_STEPS ?= 4000
ANALYZER = -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

%/python_offsets.c.tidy: private INCLUDES += -isystem $(firstword $(wildcard /usr/include/python3.*))
%/php_offsets.c.tidy: private INCLUDES += $(patsubst -I%,-isystem %,$(shell php-config --includes))
%/perl_layout.c.tidy %/false_perl.c.tidy: private INCLUDES += -isystem $(PERL_HEADERS)

$(BUILD)/lint/c.format: $(C_FILES) .clang-format
	@mkdir -p $(@D)
	@$(CLANG_FORMAT) --dry-run --Werror $(if $(filter .clang-format,$?),$(C_FILES),$?)
	@touch $@

# Even when all is well, clang-tidy counts aloud the warnings that it hid in system headers.
# It drops the usual options for dependency files, so they go straight to the preprocessor.
$(BUILD)/lint/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) $(ANALYZER) -Wp,-dependency-file,$@.d,-MT,$@,-MP \
		>$@ 2>&1 || { cat $@; exit 1; }

$(BUILD)/lint/%.shellcheck: %
	@mkdir -p $(@D)
	@shellcheck -x $<
	@touch $@

$(BUILD)/lint/c.includes: tests/lint/includes.py $(filter-out tests/%,$(C_FILES))
	@mkdir -p $(@D)
	@python3 $^
	@touch $@

# The reason is among the traps in docs/architecture.md.
$(BUILD)/lint/c.banned: $(C_FILES)
	@mkdir -p $(@D)
	@! grep -Hn g_ref_string_new_intern $?
	@touch $@

RUFF := $(BUILD)/tests/lint

$(RUFF)/ruff.js: $(addprefix tests/lint/,package.json package-lock.json ruff.js)
	@mkdir -p $(@D)
	@cp $^ $(@D)
	@cd $(@D) && $(NPM_CI)

$(BUILD)/lint/python.ruff: $(RUFF)/ruff.js $(shell find tests -name '*.py')
	@mkdir -p $(@D)
	@node $^
	@touch $@

lint: $(BUILD)/lint/python.ruff $(BUILD)/lint/c.format $(BUILD)/lint/c.includes $(BUILD)/lint/c.banned \
	$(SCRIPTS:%=$(BUILD)/lint/%.shellcheck) $(TIDY_STAMPS)

lint-deep:
	+@$(SUBMAKE) lint BUILD=$(BUILD)/deep ANALYZER_STEPS=225000

format:
	@$(CLANG_FORMAT) -i $(C_FILES)

-include $(TIDY_STAMPS:=.d)
