# Fuzzing. Each target is built twice: by clang with libFuzzer for `make fuzz`, and like a unit test for `make test`,
# which replays its seeds and the inputs in tests/fuzz/kept.

.PHONY: fuzz test-fuzz

FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZER ?= $(FUZZERS)
SECONDS ?= 600
FUZZ := $(BUILD)/fuzz
FUZZ_SUPPORT := $(wildcard tests/fuzz/support/*.c)
FUZZ_REPLAYS := $(FUZZERS:%=$(BUILD)/tests/fuzz/replay_%)
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(filter-out user/cli/main.c,$(SOURCES)) $(FUZZ_SUPPORT) \
	$(addprefix tests/unit/support/,host_walker.c made_pprof.c v8_image.c) $(WALKERS))
# GLib's own allocator would hide faults from ASan.
FUZZ_ENVIRONMENT = SYSPROF_BUILD=$(abspath $(BUILD)) G_SLICE=always-malloc G_DEBUG=fatal-warnings

fuzz_programs = $(1:%=$(FUZZ)/fuzz_%) $(1:%=$(BUILD)/tests/fuzz/replay_%)

# The paths in a fuzzed recording must lead to none of this machine's files.
$(call fuzz_programs,recording folded pprof perf_script): private LIBRARIES += \
	-Wl,--wrap=load_code,--wrap=library_built_ns,--wrap=sources_find \
	-Wl,--wrap=io_context_create
# And the addresses in a fuzzed process to no memory but its own.
$(call fuzz_programs,cfi python hotspot perl php ruby v8): private LIBRARIES += -Wl,--wrap=process_vm_readv
$(call fuzz_programs,v8): private LIBRARIES += -Wl,--wrap=v8_builtins_find

$(BUILD)/sanitized/tests/fuzz/support.a: $(FUZZ_SUPPORT:%.c=$(BUILD)/sanitized/%.o)
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_REPLAYS): $(BUILD)/tests/fuzz/replay_%: \
	$(addprefix $(BUILD)/sanitized/,tests/fuzz/fuzz_%.o tests/fuzz/replay.o tests/fuzz/support.a product.a)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBRARIES) -lcmocka

test-fuzz: $(FUZZER:%=$(BUILD)/tests/fuzz/replay_%)
	@set -e; for name in $(FUZZER); do \
		$(FUZZ_ENVIRONMENT) $(BUILD)/tests/fuzz/replay_$$name tests/fuzz/kept/$$name; \
	done

$(FUZZ)/%.o: private CC := $(CLANG)
$(FUZZ)/%.o: %.c | have-packages
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -O1 -fsanitize=fuzzer-no-link -Itests -c -o $@ $<

$(SKELETON_USERS:%.c=$(FUZZ)/%.o): $(SKELETONS)
$(FUZZ)/user/read/export/html/document.o: $(PAGE_FILES)
$(PPROF_USERS:%.c=$(FUZZ)/%.o): $(PPROF_CODE).c

$(FUZZ)/product.a: $(FUZZ_OBJECTS) $(PPROF_CODE).o
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZERS:%=$(FUZZ)/fuzz_%): $(FUZZ)/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ)/product.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

fuzz:
	$(if $(filter-out $(FUZZERS),$(FUZZER)),$(error FUZZER takes any of: $(FUZZERS)))
	@$(PACKAGES) install build test fuzz
	+@$(SUBMAKE) -s $(FUZZER:%=$(FUZZ)/fuzz_%) $(FUZZER:%=$(BUILD)/tests/fuzz/replay_%)
	@$(FUZZ_ENVIRONMENT) tests/fuzz/run.sh $(BUILD) '$(SECONDS)' $(FUZZER)

test-programs: $(FUZZ_REPLAYS)

-include $(wildcard $(FUZZ_OBJECTS:.o=.d) $(FUZZ)/tests/fuzz/*.d $(BUILD)/sanitized/tests/fuzz/*.d \
	$(BUILD)/sanitized/tests/fuzz/support/*.d)
