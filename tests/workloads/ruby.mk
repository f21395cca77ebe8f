# The tests of the releases of Ruby that Debian 12 does not have. Debian 13's is stripped, and conda-forge's are not.

RUBIES := $(call from_conda,ruby,3.1 3.2 3.3 3.4 4.0,bin/ruby) $(call from_debian,trixie,ruby3.3,usr/bin/ruby3.3)
RBSPY := $(call conda_environment,rbspy,rbspy,bin/rbspy)

$(call test_versions,ruby,SYSPROF_TEST_RUBY,$(RUBIES))
# rbspy gets no sample from Debian 13's.
$(call test_versions,rbspy,SYSPROF_TEST_RBSPY=$(RBSPY) SYSPROF_TEST_RUBY,/usr/bin/ruby $(filter %/bin/ruby,$(RUBIES)))
test-rbspy: $(RBSPY)
