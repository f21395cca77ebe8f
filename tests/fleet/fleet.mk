# The tests and the benchmark of the ClickHouse store. They write recordings with the product's own writer.

CLICKHOUSE := $(BUILD)/clickhouse/server
FLEET_TESTS := $(filter $(BUILD)/tests/live/test_fleet%,$(LIVE_TESTS))
FLEET_RIG := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fleet/*.c))

$(CLICKHOUSE): tests/fleet/fetch.sh
	tests/fleet/fetch.sh $(@D)

$(FLEET_RIG): private COMPILE += -Itests

$(FLEET_TESTS) $(BUILD)/tests/bench/bench: $(FLEET_RIG) $(PRODUCT)

# Only a run that needs the server fetches it.
test-live: $(if $(filter * fleet%,$(TOPIC)),$(CLICKHOUSE) $(BUILD)/docs/schema.md)
bench: $(if $(filter * fleet%,$(CASE)),$(CLICKHOUSE))

$(BUILD)/docs/schema.md: docs/schema.md
	install -D -m 644 $< $@

-include $(FLEET_RIG:.o=.d)
