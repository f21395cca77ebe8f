# The releases of runtimes that `make test-runtimes` fetches. Each runtime's own file lists them, as in
#
#     PERLS := $(call from_conda,perl,5.44,bin/perl) $(call from_debian,trixie,perl,usr/bin/perl)
#     $(call test_versions,perl,SYSPROF_TEST_PERL,$(PERLS))

# Where they are kept, as an absolute path. Several builds may share one folder.
RUNTIMES ?= $(abspath $(BUILD))/runtimes
# Words that pick among them, by any part of their paths.
VERSIONS ?= /

.PHONY: test-runtimes

SCENES := $(patsubst tests/workloads/%,$(W)/%,$(wildcard tests/workloads/scenes*.*))

$(SCENES): $(W)/%: tests/workloads/%
	install -D -m 644 $< $@

# $(call conda_environment,NAME,SPECIFICATION,FILE) is the path of a file in an environment from conda-forge.
conda_environment = $(RUNTIMES)/$1/$3$(eval $(RUNTIMES)/$1/$3: ; \
	micromamba create -y -q -p $(RUNTIMES)/$1 -c conda-forge $2)

# $(call from_conda,PACKAGE,VERSIONS,FILE) is the path of that file in each version.
from_conda = $(foreach version,$2,$(call conda_environment,$1-$(version),$1=$(version),$3))

# $(call from_debian,SUITE,PACKAGES,PROGRAM) is the path of a program of those packages.
from_debian = $(RUNTIMES)/$1-$(firstword $2)/$3$(eval $(RUNTIMES)/$1-$(firstword $2)/$3: ; \
	tests/workloads/fetch-debian.sh $1 $(RUNTIMES)/$1-$(firstword $2) $3 $2)

picked = $(foreach path,$1,$(if $(strip $(foreach word,$(VERSIONS),$(findstring $(word),$(path)))),$(path)))

# $(call test_versions,TOPIC,VARIABLE,PROGRAMS) defines test-TOPIC. With the variable set to each program, that runs
# the topic's live tests, and its unit tests if it has any. CASE picks among the live tests, and then runs only those.
test_versions = $(eval $(call VERSION_TESTS,$1,$2,$(call picked,$3),$(if $(CASE:*=),,$(filter %/test_$1,$(UNIT_TESTS)))))

define VERSION_TESTS
.PHONY: test-$1
test-runtimes: test-$1
test-$1: all $(BUILD)/tests/live/test_$1 $(SCENES) $3 $4
	@status=0; for program in $3; do \
		echo "== $$$$program"; \
		$(if $4,$2=$$$$program SYSPROF_BUILD=$(abspath $(BUILD)) $4 || status=1;) \
		$$(AS_ROOT) $2=$$$$program $(BUILD)/tests/live/test_$1 '$$(CASE)' || status=1; \
	done; exit $$$$status
endef
