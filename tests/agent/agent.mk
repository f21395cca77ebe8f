# What the agent's tests need, and its longer ones.

.PHONY: test-soak

SOAK_MINUTES ?= 20

# In a PID namespace of its own, the agent reads no files for the machine's other work.
test-soak: all $(BUILD)/tests/live/test_soak $(W)/spin-bfd
	@$(AS_ROOT) SOAK_MINUTES='$(SOAK_MINUTES)' unshare --pid --kill-child --mount-proc $(BUILD)/tests/live/test_soak

AGENT_RIG := $(addprefix $(BUILD)/tests/agent/,backend.py pyroscope.py sysprof-agent.service)

$(filter %/backend.py,$(AGENT_RIG)): tests/agent/backend.py
$(filter %/pyroscope.py,$(AGENT_RIG)): tests/unit/support/pyroscope.py
$(filter-out %.py,$(AGENT_RIG)): $(BUILD)/tests/agent/%: user/package/%
$(AGENT_RIG):
	install -D -m 644 $< $@

$(BUILD)/tests/agent/promtool:
	tests/agent/fetch-promtool.sh $(@D)

$(addprefix $(BUILD)/tests/live/test_,delivery service) $(BUILD)/tests/bench/bench: | $(AGENT_RIG)
$(BUILD)/tests/live/test_delivery: | $(BUILD)/tests/agent/promtool

$(BUILD)/tests/agent/faults.so: tests/agent/faults.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O1 -Wall $(WERROR) -shared -fPIC -o $@ $<

$(BUILD)/tests/live/test_lost_windows: | $(AGENT_RIG) $(BUILD)/tests/agent/faults.so
$(BUILD)/tests/unit/test_spool: private LIBRARIES += -Wl,--wrap=clock_gettime,--wrap=fstatvfs,--wrap=scandirat
$(BUILD)/tests/unit/test_pyroscope: private LIBRARIES += -Wl,--wrap=recording_read_samples
