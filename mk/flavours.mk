# Other builds of the same sources, each in a folder of its own within the build folder.

.PHONY: mpich parallel-hdf5 asan tsan fuzz test-flavours test-asan

MPICH_CC ?= mpicc.mpich
PARALLEL_HDF5_PACKAGE ?= hdf5-openmpi
CLANG ?= clang

# $(call flavour,SETTINGS,PROGRAMS) are the arguments for making PROGRAMS in the target's folder.
flavour = BUILD=$(BUILD)/$@ NVCC= OPENCL_LIBS= OFFLOAD_FLAGS= $(1) $(patsubst $(BUILD)/%,$(BUILD)/$@/%,$(2))

CPU_DRIVERS = $(CPU_MODELS:%=$(BUILD)/heatscale-%)
CPU_PROGRAMS = $(CPU_DRIVERS) $(filter $(addprefix %-,$(CPU_MODELS)),$(MODEL_TESTS))

mpich: $(CORE) ## build the MPI drivers and their tests with MPICH
	@$(MAKE) $(call flavour,CORE_FROM=$(BUILD) MPICC=$(MPICH_CC),$(filter %-mpi %-hybrid,$(CPU_PROGRAMS)))

parallel-hdf5: $(CORE)
	@$(MAKE) $(call flavour,CORE_FROM=$(BUILD) HDF5_PACKAGE=$(PARALLEL_HDF5_PACKAGE),$(CPU_DRIVERS))

# Those that the tests use, as far as their tools are here.
have = $(shell command -v $(1))
test-flavours: $(shell pkg-config --exists simgrid 2>/dev/null && echo simgrid $(BUILD)/tests/counted-smpi) \
    $(if $(call have,$(MPICH_CC)),$(if $(call foreign_mpi,$(MPICH_CC)),,mpich)) \
    $(shell pkg-config --exists $(PARALLEL_HDF5_PACKAGE) 2>/dev/null && echo parallel-hdf5)

# ---- Sanitizers

# With vectors of 64 bytes, which checks the lane logic of AVX-512 on any CPU. ASan sees every access
# of the kernels, so they go without the further checks on pointers that take longest to compile.
ASAN_SIMD_FLAGS := -O1 -DHS_VECTOR_BYTES=64 -Wno-psabi -fno-sanitize=null,alignment,object-size \
    -fno-sanitize-address-use-after-scope
asan:
	@$(MAKE) $(call flavour,SANITIZE=address$(COMMA)undefined ISAS=baseline CFLAGS='-O1 -g1' \
	    SIMD_FLAGS='$(ASAN_SIMD_FLAGS)',$(CPU_PROGRAMS) $(UNIT_TESTS))

# libgomp hides its barriers from ThreadSanitizer. LLVM's libomp tells of them, through Archer.
tsan: ## build the threaded programs under ThreadSanitizer, for `make test` to run
	@OMPI_CC=$(CLANG) $(MAKE) $(call flavour,SANITIZE=thread CC=$(CLANG) ISAS=baseline \
	    CFLAGS='-O1 -g1' SIMD_FLAGS=-O1,$(filter %-omp %/comm_checks-hybrid,$(CPU_PROGRAMS)))

ASAN_TESTS ?= $(patsubst %,tests/test_%.py,c_units fields restart faults drivers) \
    $(patsubst %,tests/test_comm.py::test_%_move_the_right_cells,threads ranks) \
    tests/test_backends.py::test_no_solver_reads_a_halo_that_is_under_way \
    -k 'not (kill or several_pieces or parallel_hdf5 or mpich or gpu)'

# MPI libraries leak, so leaks are looked for without one.
test-asan: asan ## run the tests of the C code under ASan and UBSan
	cd $(BUILD)/asan && for restart in '--steps 2' '--restart out.h5'; do \
	    ./heatscale-omp $(call quote,$(CURDIR))/tests/cases/exchange.in --solver mgcg \
	    --output out.h5 --json out.json $$restart >run.log 2>&1 || { cat run.log; exit 1; }; done
	ASAN_OPTIONS=detect_leaks=0 $(call pytest,$(BUILD)/asan,$(SIDE_BY_SIDE)) $(ASAN_TESTS)

FUZZ_SECONDS ?= 60

fuzz: ## fuzz the deck reader under ASan and UBSan, with clang
	@$(MAKE) $(call flavour,SANITIZE=address$(COMMA)undefined$(COMMA)fuzzer-no-link CC=$(CLANG) \
	    ISAS=baseline SIMD_FLAGS=-O0,$(BUILD)/tests/fuzz_deck)
	@mkdir -p $(BUILD)/fuzz/corpus
	$(BUILD)/fuzz/tests/fuzz_deck -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/ \
	    $(BUILD)/fuzz/corpus configs/decks tests/cases

$(BUILD)/tests/fuzz_deck: $(BUILD)/obj/tests/c/fuzz_deck.o $(BUILD)/lib/omp.a
	$(call link,omp) -fsanitize=fuzzer
