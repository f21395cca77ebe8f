# The workloads that test names. Included by workloads.mk.

# Twins have the same code at the same addresses, but in the second of each pair hot() is called bad().
TWINS := $(foreach name,hot bad,$(W)/twin-$(name) $(W)/static-$(name) $(W)/$(name).so)
NAMED := $(TWINS) $(W)/contain $(if $(filter x86_64,$(ARCH)),$(W)/narrow)

$(W)/twin-hot $(W)/twin-bad: FLAGS := -g -fno-PIE -no-pie
$(W)/static-hot $(W)/static-bad: FLAGS := -g -static
$(W)/hot.so $(W)/bad.so: FLAGS := -g -fPIC -shared -Wl,-Bsymbolic
$(W)/twin-bad $(W)/static-bad $(W)/bad.so: FLAGS += -Dhot=bad
$(W)/narrow: FLAGS := -m32 -fno-PIE -nostdlib -static -Wl,-e,begin

$(W)/twin-hot $(W)/twin-bad: tests/workloads/twin.c
$(W)/static-hot $(W)/static-bad: tests/workloads/spin.c
$(TWINS): tests/workloads/hot.c
$(W)/contain $(W)/narrow: $(W)/%: tests/workloads/%.c

$(NAMED): tests/workloads/workload.h tests/workloads/names.mk
	@mkdir -p $(@D)
	$(WORKLOAD_CC) -o $@ $(filter %.c,$^) $(FLAGS)

# Only main() and hot() keep their names when it is stripped.
JUMPS := $(if $(filter x86_64,$(ARCH)),$(W)/jumps $(W)/jumps-stripped)

$(JUMPS): $(addprefix tests/workloads/,jumps.c own_stack.S scenario.c hot.c workload.h names.mk)
	@mkdir -p $(@D)
	$(WORKLOAD_CC) $(NO_CFI) -freorder-blocks-and-partition -Wl,--export-dynamic-symbol=main,--export-dynamic-symbol=hot \
		$(if $(filter %-stripped,$@),-s) -o $@ $(filter %.c %.S,$^)

# These are large, so they lie outside the folder that is copied into every guest.
L := $(BUILD)/tests/languages
LANGUAGES := $(addprefix $(L)/,go go-stripped go-asleep cgo cgo-stripped c++ throws rust bulky)
GO_BUILD = GOCACHE=$(abspath $(L))/go-cache GOARCH=$(subst x86_64,amd64,$(ARCH)) CC='$(GCC)' go build $(if $(filter %-stripped,$@),-ldflags='-s -w') -o $@ $^

$(L):
	mkdir -p $@

$(L)/go $(L)/go-stripped: $(addprefix tests/workloads/languages/,spin.go naps.go) | $(L)
	CGO_ENABLED=0 $(GO_BUILD)

$(L)/go-asleep: tests/workloads/languages/asleep.go | $(L)
	CGO_ENABLED=0 $(GO_BUILD)

$(L)/cgo $(L)/cgo-stripped: $(addprefix tests/workloads/languages/,spin.go with_c.go) | $(L)
	CGO_ENABLED=1 $(GO_BUILD)

$(L)/c++: tests/workloads/languages/spin.cc | $(L)
$(L)/throws: tests/workloads/languages/throws.cc | $(L)
$(L)/c++ $(L)/throws:
	$(GXX) -O2 -g -fno-optimize-sibling-calls -o $@ $<

$(L)/rust: tests/workloads/languages/spin.rs | $(L)
	MAKEFLAGS= rustc -O -g -o $@ $<

# With its groups dissolved and its symbols made local, the linker keeps every copy of it.
$(L)/bulky_unit.o: tests/workloads/languages/bulky_unit.cc | $(L)
	g++ -O2 -g -fno-gnu-unique -r -nostdlib -Wl,--force-group-allocation -o $@ $<
	objcopy --keep-global-symbol=none $@

$(L)/bulky: tests/workloads/languages/bulky.cc $(L)/bulky_unit.o
	@g++ -O2 -g -fuse-ld=lld -o $@ $< $(foreach copy,$(shell seq 80),$(L)/bulky_unit.o)

WORKLOADS += $(NAMED) $(JUMPS) $(LANGUAGES)
