# make fuzz            runs each of FUZZ_TARGETS for FUZZ_SECONDS; needs scripts/install-packages fuzz
# make fuzz-coverage   shows how much of each file the last runs of FUZZ_TARGETS reached
# An input that finds a fault is left in build/fuzz/faults. Once that is mended, move it to
# tests/fuzz/found/TARGET/, which the tests replay.

FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(shell sed -n 's/^\t{ "\([a-z_]*\)", fuzz_.*/\1/p' tests/fuzz/targets.c)
FUZZ := $(BUILD)/fuzz
FUZZ_SOURCES := $(filter-out %_main.c %/record_memory.c %/seed_library.c,$(wildcard tests/fuzz/*.c))
# The rest comes from the release library.
FUZZED_SOURCES := $(wildcard $(patsubst %,userspace/%.c,analysis/* cpython/* formats/* profile/* \
	symbols/* util/* agent/capture_name agent/listener agent/push_endpoint agent/request \
	cli/diff cli/export* cli/input* cli/options cli/report stacks/catalog stacks/task_stacks \
	triggers/rules target/cgroups target/labels))
FUZZ_CFLAGS := $(SANITIZE) -fprofile-instr-generate -fcoverage-mapping
# A capture's header may ask for 1 GiB, which takes memory only once it is written.
FUZZ_OPTIONS := -timeout=20 -malloc_limit_mb=1100 -len_control=0 -print_final_stats=1

.PHONY: fuzz fuzz-coverage
tools: $(BUILD)/tools/replay_seeds $(BUILD)/tools/record_memory

fuzz: $(FUZZ)/fuzzer $(FUZZ)/seeds
	$(Q)status=0; for target in $(FUZZ_TARGETS); do \
		mkdir -p $(FUZZ)/corpus/$$target $(FUZZ)/faults; \
		FUZZ_TARGET=$$target LLVM_PROFILE_FILE=$(FUZZ)/$$target.profraw $< $(FUZZ_OPTIONS) \
			$$([ $$target != heap ] || echo -max_len=4194304) \
			-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ)/faults/$$target- \
			$(FUZZ)/corpus/$$target $(FUZZ)/seeds/$$target \
			$$(find tests/fuzz -type d -name $$target) 2>$(FUZZ)/$$target.log || status=1; \
		echo "$$target: $$(grep -E '^(Done|SUMMARY)' $(FUZZ)/$$target.log) ($(FUZZ)/$$target.log)"; \
	done; exit $$status

fuzz-coverage:
	$(Q)llvm-profdata merge $(FUZZ_TARGETS:%=$(FUZZ)/%.profraw) -o $(FUZZ)/all.profdata
	$(Q)llvm-cov report $(FUZZ)/fuzzer -instr-profile=$(FUZZ)/all.profdata bpf userspace

$(FUZZ)/seeds: tests/fuzz/seeds.py tests/fuzz/seed_library.c tests/workloads/every_await.py \
		| $(BUILD)/tools/record_memory
	$(call step,SEEDS)
	$(Q)rm -rf $@ && PYTHONPATH=tests /usr/bin/python3 -B $< $@.new && mv $@.new $@

$(FUZZ)/%.o: %.c Makefile | $(GENERATED)
	$(call step,CC)
	$(Q)$(CLANG) $(PROJECT_CFLAGS) $(FUZZ_CFLAGS) $(FUZZ_GUIDANCE) -MD -MP -c $< -o $@

# Tracing the comparisons of tables, mutators and checks costs much time, and leads nowhere.
FUZZ_GUIDANCE = $(if $(filter tests/% userspace/util/table.c,$<),,-fsanitize=fuzzer-no-link)

$(FUZZ)/userspace/formats/html.o: $(BUILD)/generated/viewer.html

$(FUZZ)/fuzzer: $(patsubst %.c,$(FUZZ)/%.o,tests/fuzz/libfuzzer_main.c $(FUZZ_SOURCES) $(FUZZED_SOURCES)) \
		$(BUILD)/release/libpitviper.a
	$(call step,LINK)
	$(Q)$(CLANG) $(FUZZ_CFLAGS) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

$(BUILD)/tools/replay_seeds: $(BUILD)/sanitized/tests/fuzz/replay_main.o
$(BUILD)/tools/record_memory: $(BUILD)/sanitized/tests/fuzz/record_memory.o
$(BUILD)/tools/replay_seeds $(BUILD)/tools/record_memory: $(FUZZ_SOURCES:%.c=$(BUILD)/sanitized/%.o) \
		$(BUILD)/sanitized/libpitviper.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $(filter %.o,$^) $(filter %.a,$^) $(LDLIBS) -o $@
