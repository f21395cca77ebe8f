# The workloads of CPython's frames, and the tests of the releases that Debian 12 does not have.

FALSE_PYTHONS := $(addprefix $(W)/false_python,-3.10 -3.11 -3.13 -3.15)
WORKLOADS += $(FALSE_PYTHONS)

$(FALSE_PYTHONS): $(addprefix tests/workloads/,false_python.c hot.c) | $(W)/scenes.py
$(FALSE_PYTHONS): private FLAGS = -rdynamic -DMINOR=$(lastword $(subst ., ,$@))
$(W)/false_python-3.10: private FLAGS += -Wl,--hash-style=sysv

# PYTHONS are interpreters with their headers. By default micromamba fetches them from conda-forge.
PYTHONS := $(call picked,$(call from_conda,python,3.12 3.13 3.14,bin/python) \
	$(call from_conda,python-freethreading,3.14,bin/python))
PY_SPY := $(call conda_environment,py-spy,py-spy,bin/py-spy)

.PHONY: test-python test-py-spy
test-runtimes: test-python test-py-spy
test-python: all $(BUILD)/tests/unit/test_python $(addprefix $(BUILD)/tests/live/test_,python jit_runtimes) \
		$(FALSE_PYTHONS) $(W)/spin.py $(PYTHONS)
	@set -e; for python in $(PYTHONS); do \
		$$python -VV; \
		SYSPROF_TEST_PYTHON=$$python $(BUILD)/tests/unit/test_python; \
		$(AS_ROOT) SYSPROF_TEST_PYTHON=$$python $(BUILD)/tests/live/test_python; \
		cases=$$($$python -c 'import sys; print("*" if sys.version_info >= (3, 13) else "*perf")'); \
		$(AS_ROOT) SYSPROF_TEST_PYTHON=$$python $(BUILD)/tests/live/test_jit_runtimes "$$cases"; \
	done

# py-spy cannot read the free-threaded build.
test-py-spy: all $(BUILD)/tests/live/test_python_spy $(PY_SPY) $(PYTHONS)
	@set -e; for python in /usr/bin/python3 $(filter-out $(RUNTIMES)/python-freethreading%,$(PYTHONS)); do \
		$$python -VV; \
		$(AS_ROOT) SYSPROF_TEST_PYTHON=$$python SYSPROF_TEST_PY_SPY=$(PY_SPY) \
			$(BUILD)/tests/live/test_python_spy; \
	done
