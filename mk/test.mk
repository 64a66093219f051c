# Test programs, and the targets that run the tests.

.PHONY: test-programs test-c

programs = $(patsubst tests/c/%.c,$(BUILD)/tests/%,$(call sources,tests/c/$(1)))

UNIT_TESTS := $(call programs,test_*.c)
MODEL_TESTS := $(foreach model,$(MODELS),$(addsuffix -$(model),$(call programs,matrix.c))) \
    $(foreach model,$(CPU_MODELS),$(addsuffix -$(model),$(call programs,comm_checks.c)))
DEVICE_TESTS := $(DEVICE_MODELS:%=$(BUILD)/tests/test_kernels-%)

TEST_SUPPORT := $(call objects,tests/c/support/*.c)
$(BUILD)/lib/support.a: $(TEST_SUPPORT)
test_archives = $(BUILD)/lib/support.a $(BUILD)/lib/$(1).a

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/c/%.o $(call test_archives,omp)
	$(call link,omp) $(CMOCKA_LIBS)

# tests/NAME-MODEL is tests/c/NAME.c, built as that model's driver is.
MODEL_FLAGS_omp = -DHS_THREADED
MODEL_FLAGS_hybrid = -DHS_THREADED
$(foreach model,$(DEVICE_MODELS),$(eval \
    MODEL_FLAGS_$(model) = -DHS_OPEN_DEVICE=hs_$(model)_kernels -DHS_CLOSE_DEVICE=hs_$(model)_close))
MODEL_FLAGS_cuda-threads = -DHS_THREADED $(MODEL_FLAGS_cuda)

# These, and the drivers in tests/faulty/, can be given faults in their communication.
FAULTS := $(call objects,tests/c/faults.c)
WRAP := $(addprefix -Xlinker --wrap=hs_,link_pack link_unpack reducer_begin net_start \
    shipping_begin shipping_end)
EMULATED_NCCL := $(addprefix -Xlinker --wrap=hs_nccl_,open exchange sum)
FAULTY_DRIVERS := $(addprefix $(BUILD)/tests/faulty/heatscale-,mpi omp hybrid)

define model_test_rules
$$(BUILD)/obj/tests/c/%-$(1).o: tests/c/%.c $$(BUILD)/settings/c
	$$(call compile,$$(MODEL_FLAGS_$(1)))
$$(BUILD)/tests/%-$(1): $$(BUILD)/obj/tests/c/%-$(1).o $$(FAULTS) $$(call test_archives,$(1))
	$$(call link,$(1)) $$(CMOCKA_LIBS) $$(WRAP) $$(if $$(filter test_%,$$*),,$$(EMULATED_NCCL))
$$(BUILD)/tests/faulty/heatscale-$(1): $$(BUILD)/obj/drivers/main_$(1).o $$(FAULTS) $$(BUILD)/lib/$(1).a
	$$(call link,$(1)) $$(WRAP)
endef
$(foreach model,$(MODELS),$(eval $(call model_test_rules,$(model))))

# The simulator, with tests/c/tally.c counting what each rank does in the code that real ranks run too.
COUNTED := $(patsubst %.o,%.counted.o,$(filter-out $(HDF5_USERS) %/comm/threads/counter.o, \
    $(filter $(foreach folder,base comm drivers io machine solvers,$(BUILD)/obj/$(folder)/%),$(CORE))))
$(BUILD)/obj/%.counted.o: %.c $(BUILD)/settings/c
	$(call compile,-O0 -g0 -fsanitize-coverage=trace-pc)
$(BUILD)/obj/tests/c/tally.o: OBJECT_FLAGS = $(SIMGRID_CFLAGS)
$(BUILD)/tests/counted-smpi: $(call objects,drivers/main_smpi.c tests/c/tally.c) $(COUNTED) $(BUILD)/lib/smpi.a
	$(call link,smpi) $(addprefix -Xlinker --wrap=,hs_job_switch malloc calloc aligned_alloc)

test-programs: $(FAULTY_DRIVERS) $(UNIT_TESTS) $(MODEL_TESTS) $(filter %-cuda,$(DEVICE_TESTS))

run_each = for program in $(1); do $$program || exit; done

test-c: $(UNIT_TESTS) ## run the C unit tests alone
	@$(call run_each,$^)

PYTHON_MODULE = $(call quote,$(PYTHON)) -m
# $(call pytest,BUILD[,FLAGS])
pytest = HEATSCALE_BUILD=$(call quote,$(abspath $(1))) $(PYTHON_MODULE) pytest $(2) $(PYTEST_FLAGS)

# Most tests start one short process after another, and keep only one core busy.
SIDE_BY_SIDE = --numprocesses logical --maxprocesses 4 --dist worksteal

.PHONY: test test-built test-gpu test-fresh test-exhaustive

test: ## install what is missing, build, and run the tests
	@$(MAKE) setup EXTRAS=test
	@$(MAKE) $(PARALLEL) all test-programs test-flavours
	@$(MAKE) test-built

test-built: $(UNIT_TESTS)
	$(call pytest,$(BUILD),$(SIDE_BY_SIDE)) --ignore tests/gpu --ignore tests/fresh

test-gpu: ## run the GPU tests; installs nothing
	@if ! nvidia-smi -L 2>/dev/null | grep -q GPU; then \
	    echo "The GPU tests are skipped, because nvidia-smi finds no GPU."; \
	else \
	    $(MAKE) $(PARALLEL) all $(DEVICE_TESTS) $(MODEL_TESTS) && $(call pytest,$(BUILD)) tests/gpu; \
	fi

test-fresh: ## try installs and the demo as on a fresh machine; needs the network, takes minutes
	$(call pytest,$(BUILD)) tests/fresh

test-exhaustive: $(DEVICE_TESTS) ## run the slow tests that `make test` leaves out, after it
	$(call pytest,$(BUILD),$(SIDE_BY_SIDE)) --ignore tests/gpu --ignore tests/fresh -m exhaustive
