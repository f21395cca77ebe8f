# The tests of the releases of Node.js that this machine does not have, and of tsc against Node.js's own profiler.

NODES := $(call from_debian,bookworm,nodejs,usr/bin/node) $(call from_debian,trixie,nodejs,usr/bin/node) \
	$(call from_conda,nodejs,18 20 22 24 25 26,bin/node)
$(call test_versions,node,SYSPROF_TEST_NODE,$(NODES))
$(call test_versions,node_lines,SYSPROF_TEST_NODE,$(NODES))

TSC := $(RUNTIMES)/typescript/node_modules/typescript/lib/tsc.js

$(TSC):
	npm install --ignore-scripts --no-audit --no-fund --loglevel=error --prefix $(RUNTIMES)/typescript typescript@5.6.3

.PHONY: test-tsc
test-runtimes: test-tsc
test-tsc: all $(BUILD)/tests/live/test_tsc $(TSC) $(call picked,$(NODES))
	@status=0; for program in $(call picked,$(NODES)); do \
		echo "== $$program"; \
		$(AS_ROOT) SYSPROF_TEST_NODE=$$program SYSPROF_TEST_TSC=$(TSC) $(BUILD)/tests/live/test_tsc || status=1; \
	done; exit $$status
