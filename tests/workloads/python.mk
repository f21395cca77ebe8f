# The workloads of CPython's frames, and the tests of the releases that Debian 12 does not have.

FALSE_PYTHONS := $(addprefix $(W)/false_python,-3.7 -3.10 -3.11 -3.13 -3.16)
WORKLOADS += $(FALSE_PYTHONS)

$(FALSE_PYTHONS): $(addprefix tests/workloads/,false_python.c hot.c) | $(W)/scenes.py
$(FALSE_PYTHONS): private FLAGS = -rdynamic -DMINOR=$(lastword $(subst ., ,$@))
$(W)/false_python-3.7: private FLAGS += -Wl,--hash-style=sysv

WORKLOADS += $(W)/reloader
$(W)/reloader: tests/workloads/reloader.c

# PYTHONS are interpreters with their headers and gevent. Debian 11's is stripped, and has an old greenlet.
CONDA_PYTHONS := $(call picked,$(call from_conda,python,3.8 3.9 3.10 3.12 3.13 3.14 3.15,bin/python) \
	$(call from_conda,python-freethreading,3.14,bin/python))
PYTHONS := $(CONDA_PYTHONS) \
	$(call picked,$(call from_debian,bullseye,python3.9 libpython3.9-dev python3.9-venv python3-gevent,usr/bin/python3.9))
WITH_GIL := $(filter-out $(RUNTIMES)/python-freethreading%,$(PYTHONS))
PY_SPY := $(call conda_environment,py-spy,py-spy,bin/py-spy)

$(call test_versions,python,SYSPROF_TEST_PYTHON,$(PYTHONS))
test-python: $(FALSE_PYTHONS) $(addsuffix .gevent,$(filter $(CONDA_PYTHONS),$(PYTHONS)))

# conda-forge has no gevent for the newest releases, and there is none at all for the free-threaded build.
%/python.gevent: | %/python
	$| -m pip install -q --only-binary :all: $(if $(findstring freethreading,$@),greenlet,gevent)
	touch $@

.PHONY: test-python-walker test-python-perf test-py-spy
test-runtimes: test-python-walker test-python-perf test-py-spy

# In the free-threaded build only the main thread has lines.
test-python-walker: $(BUILD)/tests/unit/test_python_walker $(PYTHONS)
	@set -e; for python in $(WITH_GIL); do $$python -VV; SYSPROF_TEST_PYTHON=$$python $<; done

# Python has perf maps from 3.12, and jitdumps from 3.13.
test-python-perf: all $(BUILD)/tests/live/test_jit_runtimes $(W)/spin.py $(PYTHONS)
	@set -e; for python in $(PYTHONS); do \
		minor=$$($$python -c 'import sys; print(sys.version_info[1])'); \
		[ $$minor -ge 12 ] || continue; \
		[ $$minor -ge 13 ] && cases='*' || cases='*perf'; \
		$$python -VV; \
		$(AS_ROOT) SYSPROF_TEST_PYTHON=$$python $(BUILD)/tests/live/test_jit_runtimes "$$cases"; \
	done

# py-spy cannot read the free-threaded build.
test-py-spy: all $(BUILD)/tests/live/test_python_spy $(PY_SPY) $(PYTHONS)
	@set -e; for python in /usr/bin/python3 $(WITH_GIL); do \
		$$python -VV; \
		$(AS_ROOT) SYSPROF_TEST_PYTHON=$$python SYSPROF_TEST_PY_SPY=$(PY_SPY) \
			$(BUILD)/tests/live/test_python_spy; \
	done
