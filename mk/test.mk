# Test programs, and the targets that run the tests.

.PHONY: test-programs test-c

programs = $(patsubst tests/c/%.c,$(BUILD)/tests/%,$(call sources,tests/c/$(1)))

UNIT_TESTS := $(call programs,test_*.c)
MPI_TESTS := $(call programs,mpi_*.c)
MATRIX_TESTS := $(foreach model,$(MODELS),$(addsuffix -$(model),$(call programs,matrix.c)))
CUDA_TESTS := $(if $(HAVE_NVCC),$(addsuffix -cuda,$(call programs,test_kernels.c)))

TEST_SUPPORT := $(call objects,tests/c/support/*.c)
$(BUILD)/lib/support.a: $(TEST_SUPPORT)
test_archives = $(BUILD)/lib/support.a $(BUILD)/lib/$(1).a

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/c/%.o $(call test_archives,omp)
	$(call link,omp) $(CMOCKA_LIBS)

$(BUILD)/obj/tests/c/mpi_%.o: COMPILER = $(MPICC)
$(MPI_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/c/%.o $(call test_archives,hybrid)
	$(call link,hybrid) $(CMOCKA_LIBS)

# tests/NAME-MODEL is tests/c/NAME.c, built as that model's driver is.
MODEL_FLAGS_omp = -DHS_THREADED
MODEL_FLAGS_hybrid = -DHS_THREADED
MODEL_FLAGS_cuda = -DHS_CUDA

define model_test_rules
$$(BUILD)/obj/tests/c/%-$(1).o: tests/c/%.c $$(BUILD)/settings/c
	$$(call compile,$$(MODEL_FLAGS_$(1)))
$$(BUILD)/tests/%-$(1): $$(BUILD)/obj/tests/c/%-$(1).o $$(call test_archives,$(1))
	$$(call link,$(1)) $$(CMOCKA_LIBS)
endef
$(foreach model,$(MODELS),$(eval $(call model_test_rules,$(model))))

test-programs: $(UNIT_TESTS) $(MPI_TESTS) $(MATRIX_TESTS) $(CUDA_TESTS)

test-c: $(UNIT_TESTS) ## run the C unit tests alone
	@for program in $^; do $$program || exit; done

# ---- Style

.PHONY: format lint lint-format lint-c lint-python lint-shell

FILES = $(sort $(shell find base comm drivers io kernels solvers tests -name '$(1)'))
C_FILES = $(foreach suffix,c h cu cuh,$(call FILES,*.$(suffix)))
TIDY ?= $(call FILES,*.c)
TIDY_FLAGS = $(ALL_CPPFLAGS) $(LIBRARY_CFLAGS) $(call package_cflags,mpi-c) $(ALL_CFLAGS) \
    -fopenmp -DHS_ISA=baseline

lint-c: $(TIDY:%=$(BUILD)/tidy/%)

$(BUILD)/tidy/%: FORCE
	@clang-tidy --quiet $* -- $(TIDY_FLAGS) -fno-caret-diagnostics
