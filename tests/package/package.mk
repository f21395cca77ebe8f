# The tests of what user/package installs.

.PHONY: test-manuals test-package test-service

test-manuals: $(MANUALS)/sysprof.1
	@tests/package/manuals.sh $(BUILD)

test-package:
	@$(PACKAGES) install build deb package
	+@$(SUBMAKE) -s -j$(shell nproc) deb $(W)/spin-bfd
	@$(AS_ROOT) tests/package/install.sh $(BUILD)

# The real package under real systemd, on a kernel whose records need the most care.
test-service: $(BUILD)/guest/6.12.43/vmlinuz
	@$(PACKAGES) install build test guest deb system
	+@$(SUBMAKE) -s -j$(shell nproc) guest-programs
	+@$(SUBMAKE) -s deb >/dev/null
	@rm -f $(BUILD)/guest/system/disk
	@$(AS_ROOT) DEBIAN_MIRROR='$(DEBIAN_MIRROR)' tests/package/image.sh $(BUILD)
	@echo 'guest_service $(CASE)' | CPUS=1 DISK=$(BUILD)/guest/system/disk ARCH=$(ARCH) SYSROOT= tests/guest/run.sh $(BUILD) $(<D)
