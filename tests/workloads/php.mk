# The workloads of PHP's frames, and the tests of the releases and servers that `make test` lacks.

FALSE_PHPS := $(addprefix $(W)/false_php,-7.4 -8.2 -zts)
WORKLOADS += $(FALSE_PHPS)

$(FALSE_PHPS): $(addprefix tests/workloads/,false_php.c hot.c)
$(W)/false_php-7.4: private FLAGS = -rdynamic -DBUILD_ID='"API20190902,NTS"'
$(W)/false_php-8.2: private FLAGS = -rdynamic
$(W)/false_php-zts: private FLAGS = -rdynamic -DBUILD_ID='"API20220829,TS"' -DIS_ZTS

# Neither conda-forge nor Debian has 8.3.
PHPS := $(call from_conda,php,8.0 8.1 8.5,bin/php) $(call from_debian,trixie,php8.4-cli php8.4-dev,usr/bin/php8.4)
$(call test_versions,php,SYSPROF_TEST_PHP,$(PHPS))

# These are unpacked, since installing them would start them as services.
PHP_SERVERS := php8.2-fpm php8.2-mbstring nginx dokuwiki libapache2-mod-php8.2
$(call test_versions,php_servers,SYSPROF_TEST_PHP_FPM,$(call from_debian,bookworm,$(PHP_SERVERS),usr/sbin/php-fpm8.2))
