# The workloads of Perl's frames, and the tests of the releases that Debian 12 does not have.

FALSE_PERLS := $(addprefix $(W)/false_perl,-5.34 -5.36 -5.37 -5.46)
WORKLOADS += $(FALSE_PERLS)

$(FALSE_PERLS): $(addprefix tests/workloads/,false_perl.c hot.c)
$(FALSE_PERLS): private FLAGS = -rdynamic -DMINOR=$(lastword $(subst ., ,$@)) -isystem $(PERL_HEADERS)
PERL_HEADERS = $(shell perl -MConfig -e 'print "$$Config{archlibexp}/CORE"')

PERLS := $(call from_debian,trixie,perl,usr/bin/perl) $(call from_debian,sid,perl,usr/bin/perl) \
	$(call from_conda,perl,5.44,bin/perl)
$(call test_versions,perl,SYSPROF_TEST_PERL,$(PERLS))
test-perl: $(FALSE_PERLS)
