# The live tests on other kernels and the other architecture, in QEMU. Included by tests.mk.

.PHONY: test-instructions test-boot test-walkers test-guest test-vm test-cross guest-programs cross-checks

# Debian's kernels come from the machine's own mirror, or from DEBIAN_MIRROR. Ubuntu has neither, and boots its own.
KERNEL ?= $(if $(DEBIAN_MIRROR)$(shell grep -sx ID=debian /etc/os-release),6.1,ubuntu)
KERNELS ?= 5.10 6.1 6.12
GUEST_ARCH ?= $(ARCH)
CASES ?= tests/guest/cases.txt

$(BUILD)/guest/%/vmlinuz: tests/guest/fetch.sh
	tests/guest/fetch.sh $* $(ARCH) $(@D)

# The other architecture is built by a second make, in a folder of its own, against its packages unpacked.

CROSS_BUILD := $(BUILD)/$(OTHER_ARCH)
CROSS_ROOT := $(abspath $(CROSS_BUILD))/sysroot/root
CROSS_CPU := $(subst arm64,aarch64,$(OTHER_ARCH))
CROSS_LIBRARIES := $(CROSS_ROOT)/usr/lib/$(CROSS_CPU)-linux-gnu
# A cross compiler does not look for lld on PATH.
CROSS_FLAGS = --sysroot=$(CROSS_ROOT) -B$(dir $(realpath $(shell command -v ld.lld)))
CROSS_MAKE = PKG_CONFIG_SYSROOT_DIR=$(CROSS_ROOT) \
	PKG_CONFIG_LIBDIR=$(CROSS_LIBRARIES)/pkgconfig $(SUBMAKE) BUILD=$(CROSS_BUILD) SYSROOT=$(CROSS_ROOT) \
	$(foreach name,CC GCC,$(name)='$(CROSS_CPU)-linux-gnu-gcc $(CROSS_FLAGS)') \
	GXX='$(CROSS_CPU)-linux-gnu-g++ $(CROSS_FLAGS)' SANITIZE=-O1 TESTED_BUILD=$(CROSS_BUILD)

$(CROSS_BUILD)/sysroot/packages.txt: tests/guest/guest.mk tests/guest/sysroot.sh tests/packages.sh
	@mkdir -p $(@D)
	@echo python3 nodejs php-cli ruby perl libc6-dbg libstdc++6 $(filter lib%-dev zlib%-dev,$(shell $(PACKAGES) list build test)) >$@.new
	@cmp -s $@.new $@ || tests/guest/sysroot.sh $(OTHER_ARCH) $(@D) $$(cat $@.new)
	@mv $@.new $@

# No guest runs the Rust program, or the one with 100 MB of DWARF.
guest-programs: all $(CHOSEN_TESTS) $(AGENT_RIG) $(SCENES) $(filter-out $(L)/rust $(L)/bulky,$(WORKLOADS))

RUN_GUEST = ARCH=$(ARCH) SYSROOT=$(SYSROOT) tests/guest/run.sh $(BUILD) $(BUILD)/guest/$(KERNEL)

test-instructions: $(BPF_OBJECTS)
	@python3 tests/guest/old_instructions.py $^

# With one CPU the host's load does not matter, so this can run beside other tests.
test-boot: test-instructions guest-programs $(BUILD)/guest/$(KERNEL)/vmlinuz
	@CPUS=1 $(RUN_GUEST) <tests/guest/boot.txt

ifeq ($(GUEST_ARCH),$(ARCH))
test-guest: guest-programs $(BUILD)/guest/$(KERNEL)/vmlinuz
	@$(if $(filter-out *,$(TOPIC)),printf '%s $(CASE)\n' $(TOPIC),cat $(CASES)) | $(RUN_GUEST)

# These guests hold nothing but the one test.
test-walkers: test-instructions $(BUILD)/tests/live/test_walkers $(KERNELS:%=$(BUILD)/guest/%/vmlinuz)
	@status=0; $(foreach KERNEL,$(KERNELS),echo walkers | $(RUN_GUEST) || status=1;) exit $$status
else
test-guest test-walkers: $(CROSS_BUILD)/sysroot/packages.txt
	+@$(CROSS_MAKE) $@
endif

# Builds the other architecture's product, tests and benchmarks, and runs the unit tests that depend on it.
test-cross: $(CROSS_BUILD)/sysroot/packages.txt
	+@$(CROSS_MAKE) cross-checks

cross-checks: guest-programs $(UNIT_TESTS) $(BENCH) $(PAGE_RIG)/scenes
	@set -e; for test in flow_$(ARCH) cfi expression unwinder; do \
		qemu-$(subst arm64,aarch64,$(ARCH)) -L $(SYSROOT) $(BUILD)/tests/unit/test_$$test; \
	done
	@export SYSPROF_TEST_CC='$(GCC)' SYSPROF_TEST_RUNNER='qemu-$(subst arm64,aarch64,$(ARCH)) -L $(SYSROOT)'; \
		$$SYSPROF_TEST_RUNNER $(BUILD)/tests/unit/test_thread_locals

# The order matters: a recording goes by mail from 6.1 to arm64, and another from there to 6.12.
GUESTS ?= 5.10 6.1 arm64 6.12 6.12.43 service new-clang 2-cpus 64-cpus
VM = $(SUBMAKE) -s WERROR=-Werror test-guest MAIL=$(BUILD)/guest/mail GUEST_ARCH=x86_64 KERNEL=6.1 CPUS=1

test-vm:
	@$(PACKAGES) install build test guest vm
	+@$(PARALLEL) guest-programs test-cross
	@$(if $(filter file,$(origin GUESTS)),rm -rf $(BUILD)/guest/mail)
	+@$(SUBMAKE) -j1 --keep-going $(GUESTS:%=vm-%)

# A kernel's own list comes last, because lockdown cannot be undone.
vm-5.10 vm-6.1 vm-6.12: vm-%:
	+@$(VM) KERNEL=$* CASES='$(patsubst %,tests/guest/vm/%.txt,every runtimes containers $*)'

vm-6.12.43: vm-%:
	+@$(VM) KERNEL=$* CASES='tests/guest/boot.txt tests/guest/vm/containers.txt'

# The oldest kernel must take what the newest compiler makes. By default micromamba fetches that from conda-forge.
NEW_CLANG ?= $(RUNTIMES)/clang/bin/clang
NEW_CLANG_BUILD := $(BUILD)/new-clang
NEW_CLANG_OBJECTS := $(SKELETON_USERS:%.c=$(NEW_CLANG_BUILD)/%.o)

$(RUNTIMES)/clang/bin/clang:
	micromamba create -y -q -p $(RUNTIMES)/clang -c conda-forge 'clang>=20'

vm-new-clang: $(NEW_CLANG) $(filter-out $(SKELETON_USERS:%.c=$(BUILD)/%.o),$(OBJECTS))
	+@$(SUBMAKE) -s WERROR=-Werror BUILD=$(NEW_CLANG_BUILD) CLANG=$< test-instructions $(NEW_CLANG_OBJECTS)
	@$(CC) -o $(NEW_CLANG_BUILD)/sysprof $(filter %.o,$^) $(NEW_CLANG_OBJECTS) $(LIBRARIES)
	+@set -e; for kernel in 5.10 6.12; do \
		PROGRAM=$(NEW_CLANG_BUILD)/sysprof $(VM) KERNEL=$$kernel CASES='tests/guest/boot.txt tests/guest/vm/runtimes.txt'; \
	done

vm-service:
	+@$(SUBMAKE) -s WERROR=-Werror test-service

vm-arm64: vm-%:
	+@$(VM) GUEST_ARCH=$* CASES='$(patsubst %,tests/guest/vm/%.txt,every runtimes $*)'

vm-2-cpus vm-64-cpus: vm-%-cpus:
	+@$(VM) CPUS=$* CASES=tests/guest/vm/$*-cpus.txt
