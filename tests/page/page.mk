# Checks of the HTML page. Its tests are copied to where npm installs their tools, so the tree stays clean.

.PHONY: test-page

PAGE_RIG := $(BUILD)/tests/page
PAGE_TOOLS := $(PAGE_RIG)/node_modules/.package-lock.json
PAGE_SCRIPTS := $(wildcard tests/page/*.js)
PAGE_PROGRAMS := $(PAGE_RIG)/scenes $(PAGE_SCRIPTS:%=$(BUILD)/%) $(PAGE_TOOLS)
SCENES_OBJECTS := $(PAGE_RIG)/scenes.o $(BUILD)/tests/unit/support/scene.o

$(PAGE_RIG)/%.json: tests/page/%.json
	@mkdir -p $(@D)
	@cmp -s $< $@ || cp $< $@

$(PAGE_TOOLS): $(PAGE_RIG)/package.json $(PAGE_RIG)/package-lock.json
	cd $(PAGE_RIG) && $(NPM_CI)

$(PAGE_RIG)/%.js: tests/page/%.js
	@mkdir -p $(@D)
	cp $< $@

$(SCENES_OBJECTS): private COMPILE += -Itests

$(PAGE_RIG)/scenes: $(SCENES_OBJECTS) $(PRODUCT)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

test-page: all $(PAGE_PROGRAMS)
	@set -e; for test in $(filter %.test.js,$^); do node --test-reporter=spec $$test; done

$(BUILD)/lint/page.eslint: $(PAGE_MODULES) $(shell find tests -name '*.js') $(PAGE_RIG)/eslint.config.js $(PAGE_TOOLS)
	@mkdir -p $(@D)
	@$(PAGE_RIG)/node_modules/.bin/eslint --config $(PAGE_RIG)/eslint.config.js $(filter user/% tests/%,$^)
	@touch $@

$(BUILD)/lint/page.tsc: $(PAGE_MODULES) tests/page/tsconfig.json $(PAGE_TOOLS)
	@mkdir -p $(@D)
	@$(PAGE_RIG)/node_modules/.bin/tsc --project tests/page
	@touch $@

lint: $(BUILD)/lint/page.eslint $(BUILD)/lint/page.tsc
test-programs: $(PAGE_PROGRAMS)

-include $(SCENES_OBJECTS:.o=.d)
