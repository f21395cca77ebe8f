# The targets that check the product. Included by the Makefile, and described in docs/testing.md.

.PHONY: test test-long live-lane other-lane live-programs test-programs test-unit test-live bench
.SECONDARY:

SUBMAKE = $(MAKE) --no-print-directory
NPM_CI := npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error

PARALLEL = $(SUBMAKE) -s -j$(shell nproc) --output-sync WERROR=-Werror
SERIAL = $(SUBMAKE) -s -j1 WERROR=-Werror

# These hold ticks to time, so they run alone. Other live tests run one at a time, beside the rest of the work.
ALONE := accuracy events overload
# So does this case of each language, and of sleeping threads. The agent samples the whole machine, so other work can fill its buffers.
AGENT_CASE := *under_the_agent
LANGUAGE_TOPICS := node perl php python ruby
# `make test` has 20 minutes on two cores, and leaves these and the live tests' `copy` variants to `make test-long`.
LONG_TOPICS := compare fleet_agents scale wall_steps
LONG_UNITS := gate_rates go_names limits names_oracle

test:
	@$(PACKAGES) install build lint test guest
	+@$(PARALLEL) --keep-going live-programs
	+@$(PARALLEL) --keep-going live-lane other-lane
	+@$(SERIAL) test-live TOPIC='$(ALONE)'
	+@$(SERIAL) test-live TOPIC='$(LANGUAGE_TOPICS) sleepers' CASE='$(AGENT_CASE)'
	+@$(SERIAL) test-live TOPIC=wall_steps CASE='steps/c|one_stall*'
	+@$(SERIAL) test-live TOPIC=hung CASE='hangs_after_requests/12'

# In one make the live tests, which take longest, would start after lint had ended.
live-lane:
	+@$(SUBMAKE) test-live TOPIC='$(filter-out $(ALONE) $(LONG_TOPICS),$(TOPICS))' CASE='!*/copy|$(AGENT_CASE)'

other-lane:
	+@$(SUBMAKE) test-boot test-unit test-fuzz test-page test-manuals test-programs lint \
		UNIT='$(filter-out $(LONG_UNITS),$(UNITS))'

test-long:
	@$(PACKAGES) install build lint test guest
	+@$(PARALLEL) test-programs
	+@$(SERIAL) --keep-going test-unit test-live
	+@$(SERIAL) test-guest
	+@$(PARALLEL) --keep-going lint-deep

# The sources of unit and live tests lie in folders that mirror user/. Their programs lie side by side, in
# $(BUILD)/tests/unit and $(BUILD)/tests/live, so a name alone picks one.
TEST_SOURCES := $(sort $(shell find tests/unit tests/live -name 'test_*.c'))
FOREIGN := $(filter %_$(OTHER_ARCH).c,$(TEST_SOURCES))
UNIT_SOURCES := $(filter tests/unit/%,$(filter-out $(FOREIGN),$(TEST_SOURCES)))
LIVE_SOURCES := $(filter tests/live/%,$(filter-out $(FOREIGN),$(TEST_SOURCES)))
unit_program = $(addprefix $(BUILD)/tests/unit/,$(notdir $(1:.c=)))
live_program = $(addprefix $(BUILD)/tests/live/,$(notdir $(1:.c=)))

# For test programs that write recordings with the product's own code.
PRODUCT := $(BUILD)/product.a

$(PRODUCT): $(filter-out %/cli/main.o,$(OBJECTS))
	rm -f $@ && $(AR) qcsT $@ $^

# Unit tests

SANITIZE := -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# A cross build, which has no sanitizers, tests the objects that it has already.
TESTED_BUILD := $(BUILD)/sanitized
SANITIZED_OBJECTS := $(patsubst %.c,$(TESTED_BUILD)/%.o,$(filter-out user/cli/main.c,$(SOURCES))) \
	$(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard tests/unit/support/*.c) $(WALKERS))
UNIT_TESTS := $(call unit_program,$(UNIT_SOURCES))
UNITS := $(UNIT_TESTS:$(BUILD)/tests/unit/test_%=%)
UNIT ?= $(UNITS)

$(BUILD)/sanitized/%.o: %.c | have-packages
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -Itests -c -o $@ $<

$(SKELETON_USERS:%.c=$(BUILD)/sanitized/%.o) $(SKELETON_USERS:%=$(BUILD)/lint/%.tidy): $(SKELETONS)
$(BUILD)/sanitized/user/read/export/html/document.o: $(PAGE_FILES)

PPROF_USERS += $(wildcard tests/unit/*/*pprof*.c tests/unit/read/*/*pprof*.c) tests/fuzz/fuzz_pprof.c

$(PPROF_USERS:%.c=$(BUILD)/sanitized/%.o) $(PPROF_USERS:%=$(BUILD)/lint/%.tidy): $(PPROF_CODE).c

$(BUILD)/sanitized/product.a: $(SANITIZED_OBJECTS) $(PPROF_CODE).o
	rm -f $@ && $(AR) qcs $@ $^

$(foreach source,$(UNIT_SOURCES),$(eval $(call unit_program,$(source)): $(BUILD)/sanitized/$(source:.c=.o)))

$(UNIT_TESTS): $(BUILD)/sanitized/product.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka

$(BUILD)/tests/unit/test_pyroscope: | $(BUILD)/tests/unit/support/pyroscope.py

$(BUILD)/tests/unit/support/pyroscope.py: tests/unit/support/pyroscope.py
	install -D $< $@

# Newer Go compiles its pprof at the first use, which can take longer than sysprof waits for a server's answer.
# It runs on this machine, so it must not get a cross build's compiler.
$(BUILD)/tests/unit/test_pyroscope $(BUILD)/tests/live/test_pprof: | $(BUILD)/tests/go-cache/has-pprof

$(BUILD)/tests/go-cache/has-pprof:
	mkdir -p $(@D) && GOCACHE=$(abspath $(@D)) env -u CC go tool -n pprof >/dev/null && touch $@

$(BUILD)/tests/live/test_pprof: | $(BUILD)/tests/go-cache/profiles

$(BUILD)/tests/go-cache/profiles: tests/workloads/languages/profiles.go $(BUILD)/tests/go-cache/has-pprof
	GOCACHE=$(abspath $(@D)) CGO_ENABLED=0 go build -o $@ $<

$(BUILD)/tests/unit/test_new_file: private LIBRARIES += -Wl,--wrap=openat
$(addprefix $(BUILD)/tests/unit/test_,kernel_names locator): private LIBRARIES += -Wl,--wrap=clock_gettime
$(BUILD)/tests/unit/test_python_walker: private LIBRARIES += -Wl,--wrap=process_vm_readv

# Its test of the time that an owner may take runs on a simulated clock.
$(BUILD)/tests/unit/test_symbols: private LIBRARIES += -Wl,--wrap=clock_gettime,--wrap=symtab_create

# These run the binary itself.
$(BUILD)/tests/unit/test_limits $(BUILD)/tests/unit/test_many_windows: | $(BUILD)/sysprof

test-unit: $(UNIT:%=$(BUILD)/tests/unit/test_%)
	@status=0; for test in $^; do SYSPROF_BUILD=$(abspath $(BUILD)) $$test || status=1; done; exit $$status

-include $(SANITIZED_OBJECTS:.o=.d) $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.d)

# Live tests, on this kernel and in a guest

HARNESS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/live/support/*.c))
LIVE_TESTS := $(call live_program,$(LIVE_SOURCES))
AS_ROOT = tests/live/as-root.sh SYSPROF_BUILD=$(abspath $(BUILD)) CI='$(CI)'
TOPICS := $(filter-out php_servers python_spy rbspy tsc hotplug soak storms hung guest%,$(patsubst $(BUILD)/tests/live/test_%,%,$(LIVE_TESTS)))
# Java's frames are read only on x86-64.
TOPICS := $(filter-out $(if $(filter arm64,$(ARCH)),java),$(TOPICS))
TOPIC ?= *
CASE ?= *
CHOSEN_TESTS := $(if $(filter *,$(TOPIC)),$(LIVE_TESTS),$(TOPIC:%=$(BUILD)/tests/live/test_%))

include tests/workloads/workloads.mk

$(BUILD)/tests/live/%.o $(BUILD)/tests/bench/%.o: private COMPILE += -Itests

$(foreach source,$(LIVE_SOURCES),$(eval $(call live_program,$(source)): $(BUILD)/$(source:.c=.o)))

$(LIVE_TESTS): $(HARNESS) $(PRODUCT)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -lcmocka

live-programs: all $(LIVE_TESTS) workloads

test-live: all workloads $(CHOSEN_TESTS)
	@status=0; for topic in $(if $(filter *,$(TOPIC)),$(TOPICS),$(TOPIC)); do \
		$(AS_ROOT) $(BUILD)/tests/live/test_$$topic '$(CASE)' || status=1; \
	done; exit $$status

include tests/page/page.mk
include tests/fuzz/fuzz.mk
include tests/fleet/fleet.mk
include tests/agent/agent.mk
include tests/package/package.mk

# Benchmarks

BENCH := $(BUILD)/tests/bench/bench
BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %.bpf.c,$(wildcard tests/bench/*.c)))

$(BENCH): $(BENCH_OBJECTS) $(HARNESS) | $(BUILD)/tests/bench/baseline.bpf.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

REPLAY := $(BUILD)/tests/bench/replay/replay

$(REPLAY): $(REPLAY).o $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=drain_create,--wrap=drain_run,--wrap=batch_destroy -o $@ $^ $(LIBRARIES)

BENCH_TARGETS := $(BUILD)/tests/bench/targets

$(BENCH_TARGETS): $(wildcard tests/bench/targets/*) $(addprefix tests/workloads/,family.c frames.c workload.h)
	rm -rf $@ && mkdir -p $@ && cp $^ $@

bench:
	@$(PACKAGES) install build test bench
	+@$(SUBMAKE) -s -j$(shell nproc) all workloads $(BENCH) $(REPLAY) $(BENCH_TARGETS) $(PAGE_PROGRAMS)
	@$(AS_ROOT) $(BENCH) '$(CASE)'

# The benchmarks are built with the tests, so that they cannot rot.
test-programs: live-programs $(UNIT_TESTS) $(BENCH) $(REPLAY)

-include $(HARNESS:.o=.d) $(LIVE_SOURCES:%.c=$(BUILD)/%.d) $(BENCH_OBJECTS:.o=.d) $(REPLAY).d

include tests/guest/guest.mk
include tests/lint/lint.mk
