# One service in several languages, each with a planted cause for the first screen to name. Included by workloads.mk.

ORDERS := $(addprefix $(L)/,orders.py slow_server.py orders.js orders.php Orders.class orders-c++ orders-go)
WORKLOADS += $(ORDERS)

$(addprefix $(L)/,orders.py slow_server.py orders.js orders.php): $(L)/%: tests/workloads/orders/%
	install -D -m 644 $< $@

$(L)/Orders.class: tests/workloads/orders/Orders.java | $(L)
	javac --release 17 -d $(L) $<

$(L)/orders-c++: tests/workloads/orders/orders.cc | $(L)
	$(GXX) -O2 -g -o $@ $<

$(L)/orders-go: tests/workloads/orders/orders.go | $(L)
	CGO_ENABLED=0 $(GO_BUILD)
