# The programs that live tests and benchmarks profile. Their flags are part of the tests, so CC and CFLAGS do not apply.

W := $(BUILD)/tests/workloads
GCC := gcc
GXX := g++

# Optimised code without frame pointers, in which every call in the source is still a call to that very function.
WORKLOAD_CC = $(GCC) -std=gnu11 -D_GNU_SOURCE -U_FORTIFY_SOURCE $(WARNINGS) -pthread -O2 -fomit-frame-pointer -fno-builtin \
	-fno-inline -fno-optimize-sibling-calls -fno-partial-inlining -fno-ipa-cp -fno-ipa-icf -fno-ipa-sra \
	-fno-reorder-blocks-and-partition -falign-functions=1 -fno-stack-protector -fcf-protection=none
FRAME_POINTERS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
NO_CFI := -fno-asynchronous-unwind-tables -fno-unwind-tables

SPINS := $(addprefix $(W)/spin,-bfd -gold -lld -bfd-fixed -gold-fixed -lld-fixed -static -static-pie -fp -fp-only -bare)
SCENARIOS := $(addprefix $(W)/,frames signals kernel linkage crypto paths giant shares family strain sleepers steps waking)
WORKLOADS := $(SPINS) $(SCENARIOS) $(addprefix $(W)/,spin-library spin-mixed frames-fp sleepers-fp)

include tests/workloads/runtimes.mk
include tests/workloads/jit.mk
include tests/workloads/python.mk
include tests/workloads/php.mk
include tests/workloads/perl.mk
include tests/workloads/ruby.mk
include tests/workloads/node.mk
include tests/workloads/safety.mk
include tests/workloads/java.mk
include tests/workloads/arm64.mk

$(W)/spin-bfd: FLAGS := -fuse-ld=bfd -fPIE -pie
$(W)/spin-gold: FLAGS := -fuse-ld=gold -fPIE -pie
$(W)/spin-lld: FLAGS := -fuse-ld=lld -fPIE -pie
$(W)/spin-bfd-fixed: FLAGS := -fuse-ld=bfd -fno-PIE -no-pie
$(W)/spin-gold-fixed: FLAGS := -fuse-ld=gold -fno-PIE -no-pie
$(W)/spin-lld-fixed: FLAGS := -fuse-ld=lld -fno-PIE -no-pie
$(W)/spin-static: FLAGS := -static
$(W)/spin-static-pie: FLAGS := -fPIE -static-pie
$(W)/spin-fp $(W)/frames-fp $(W)/sleepers-fp $(W)/spin-mixed: private FLAGS := $(FRAME_POINTERS)
$(W)/spin-fp-only: FLAGS := $(FRAME_POINTERS) $(NO_CFI)
$(W)/spin-bare: FLAGS := $(NO_CFI)
$(W)/hot-bare.o: FLAGS := $(NO_CFI) -c
$(W)/libhot.so: FLAGS := -fPIC -shared -Wl,-soname,libhot.so,-Ttext-segment=0x7a000000
$(W)/spin-library: private FLAGS := -Wl,-rpath,'$$ORIGIN'
$(W)/linkage: FLAGS := -Wl,-z,lazy
$(W)/crypto: FLAGS := -lcrypto
$(W)/giant-rows.o: FLAGS := -c -DMANY_ROWS
$(W)/giant-sizes.o: FLAGS := -c

$(SPINS): $(addprefix tests/workloads/,spin.c hot.c)
$(SCENARIOS): $(W)/%: $(addprefix tests/workloads/,%.c scenario.c hot.c)
$(W)/frames-fp $(W)/sleepers-fp: $(W)/%-fp: $(addprefix tests/workloads/,%.c scenario.c hot.c)
$(W)/libhot.so $(W)/hot-bare.o: tests/workloads/hot.c
$(W)/spin-library: tests/workloads/spin.c $(W)/libhot.so
$(W)/spin-mixed: tests/workloads/spin.c $(W)/hot-bare.o
$(W)/giant-rows.o $(W)/giant-sizes.o: tests/workloads/giant_code.S
$(W)/giant: $(W)/giant-sizes.o $(foreach copy,0 1 2 3 4 5 6 7 8 9,$(W)/giant-rows.o)

$(WORKLOADS) $(addprefix $(W)/,libhot.so hot-bare.o giant-rows.o giant-sizes.o): \
		$(wildcard tests/workloads/*.h) tests/workloads/workloads.mk
	@mkdir -p $(@D)
	$(WORKLOAD_CC) -o $@ $(filter-out %.h %.mk,$+) $(FLAGS)

include tests/workloads/names.mk
include tests/workloads/code.mk
include tests/workloads/orders.mk

.PHONY: workloads
workloads: $(WORKLOADS) $(SCENES)
