# make          build $(BUILD)/sysprof; installs nothing
# make run      install what is missing, build, and profile this machine for a few seconds
# make install  honours PREFIX and DESTDIR
# make deb      build the package $(BUILD)/sysprof-bpf_VERSION_ARCH.deb
# The targets that check the product (test, lint, bench and the rest) are in tests/tests.mk.

BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
# Ubuntu's /usr/sbin/bpftool works only on its own kernel, and /usr/sbin may not be on a user's PATH.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

ARCH := $(patsubst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))))
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
PACKAGES := tests/packages.sh

MODULES := libbpf libelf libdw libzstd zlib libdeflate liblzma glib-2.0 jansson ncursesw libprotobuf-c
INCLUDES := -D_GNU_SOURCE -DARCH_HEADER='"arch/$(ARCH).h"' -Iinclude -Iuser -Ibpf -isystem $(BUILD)/generated \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MODULES) 2>/dev/null))
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
COMPILE = $(CC) -std=gnu11 -pthread $(INCLUDES) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBRARIES := -pthread -Wl,--as-needed $(shell pkg-config --libs $(MODULES) 2>/dev/null) -lZydis -liberty -lm
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -ffreestanding -DARCH_HEADER='"arch/$(ARCH).h"' -Iinclude -Ibpf \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch 2>/dev/null) -Wall -Wextra $(WERROR)

OTHER_ARCH := $(filter-out $(ARCH),x86_64 arm64)
SOURCES := $(filter-out user/arch/$(OTHER_ARCH)%,$(sort $(shell find user -name '*.c')))
PPROF_CODE := $(BUILD)/generated/pprof.pb-c
PPROF_USERS := $(wildcard user/read/*/pprof*.c)
BPF_SOURCES := $(sort $(shell find bpf -name '*.bpf.c'))
WALKERS := $(filter bpf/runtime/%,$(BPF_SOURCES))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(WALKERS:%.bpf.c=$(BUILD)/%.host.o) $(PPROF_CODE).o
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
SKELETONS := $(BPF_SOURCES:bpf/%.bpf.c=$(BUILD)/generated/%.skel.h)
SKELETON_USERS := $(shell grep -l '\.skel\.h"' $(SOURCES))

.PHONY: all run clean have-packages
.DELETE_ON_ERROR:

all: $(BUILD)/sysprof

have-packages:
	@$(PACKAGES) check build

$(BUILD)/sysprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c | have-packages
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/%.bpf.o: %.bpf.c | have-packages
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<
	llvm-strip -g $@

# Walkers also run in user space, for threads that are asleep. They view one block of memory as many types.
$(BUILD)/%.host.o: %.bpf.c | have-packages
	@mkdir -p $(@D)
	$(COMPILE) -fno-strict-aliasing -c -o $@ $<

# A skeleton is a header that embeds a BPF object, and declares its maps and programs.
$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< >$@

$(SKELETON_USERS:%.c=$(BUILD)/%.o): $(SKELETONS)

$(PPROF_CODE).c: user/read/export/pprof.proto | have-packages
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_CODE).o: $(PPROF_CODE).c
	$(COMPILE) -c -o $@ $<

$(PPROF_USERS:%.c=$(BUILD)/%.o): $(PPROF_CODE).c

# The assembler embeds the HTML page's files. Its modules become one script, which is left readable.
PAGE := user/read/export/html
PAGE_MODULES := $(wildcard $(PAGE)/script/*.js)
PAGE_FILES := $(PAGE)/body.html $(PAGE)/style.css $(BUILD)/page.js

$(BUILD)/page.js: $(PAGE_MODULES) | have-packages
	esbuild --bundle --format=esm --charset=utf8 --log-level=warning --outfile=$@ $(PAGE)/script/main.js

$(BUILD)/$(PAGE)/document.o: $(PAGE_FILES)
%/$(PAGE)/document.o: private COMPILE += -Wa,-I$(BUILD)

run:
	@$(PACKAGES) install build
	@$(MAKE) --no-print-directory -j$(shell nproc) all
	$(SUDO) $(BUILD)/sysprof record -d 3

clean:
	rm -rf $(BUILD)

include user/package/package.mk
include tests/tests.mk
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
