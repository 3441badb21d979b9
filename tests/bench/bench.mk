# make bench runs them all, in about an hour. BENCHES="peer_cost walk_cost" chooses some, and ARGS
# goes to each.

BENCHES ?= peer_cost timer_cost walk_cost endpoint_cost request_cost memory_cost switch_cost datasette_cost record_cost task_cost \
	native_cost agent_cost flight_cost trace_cost task_trace_cost wait_cost import_cost directory_cost \
	viewer_speed
BENCH_PROGRAMS := $(BUILD)/bench/reference_walk $(BUILD)/bench/reference_walk.bpf.o $(BUILD)/bench/empty_hooks

.PHONY: bench
tools: $(BENCH_PROGRAMS)

bench: $(BUILD)/pitviper $(BUILD)/tools/empty_probes $(BENCH_PROGRAMS)
	$(Q)scripts/install-packages test
	$(Q)scripts/fetch-test-deps interpreters bench
	$(Q)for name in $(BENCHES); do PYTHONPATH=tests /usr/bin/python3 -B tests/bench/$$name.py $(ARGS) || exit; done

$(BUILD)/bench/%.bpf.o: tests/bench/%.bpf.c Makefile
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bench/reference_walk $(BUILD)/bench/empty_hooks: $(BUILD)/bench/%: \
		$(BUILD)/release/tests/bench/%.o $(BUILD)/release/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $^ $(LDLIBS) -o $@
