# Tests on platforms that are not at hand: a NUMA node, an Arm CPU and another MPI library.

.PHONY: emulated-node test-emulated aarch64 test-aarch64 other-mpi test-other-mpi

# ---- Stand-ins for NVIDIA's libraries

MOCKS := $(patsubst tests/c/%.c,$(BUILD)/tests/%.so.1,$(call sources,tests/c/mocks/*.c))
test-programs: $(MOCKS)

$(BUILD)/tests/mocks/%.so.1: tests/c/mocks/%.c $(BUILD)/settings/nvtx
	$(call step,cc) $(CC) -D_GNU_SOURCE $(NVTX_CFLAGS) -shared -fPIC $< -o $@

# ---- A NUMA node under QEMU

emulated-node: $(BUILD)/emulated/initrd ## get Debian's kernel, so that `make test` boots an emulated NUMA node

$(BUILD)/emulated/initrd: tests/emulated/get-kernel tests/emulated/init
	$< $(@D)

test-emulated: all mpich emulated-node ## try every placement under Open MPI, MPICH and Slurm on that node
	$(call pytest,$(BUILD),$(SIDE_BY_SIDE)) tests/harness/test_emulated_node.py -m platform

# ---- Arm, cross-built and run by qemu-user. MPICH's ranks take the host's own launcher.

ARM_ROOT = $(abspath $(BUILD))/aarch64/root
ARM_CC = aarch64-linux-gnu-gcc
ARM_HEADERS = . aarch64-linux-gnu aarch64-linux-gnu/mpich hdf5/serial
ARM_PROGRAMS = $(CPU_PROGRAMS) $(UNIT_TESTS) $(BINDER)
ARM_SETTINGS = CC=$(ARM_CC) MPICC=$(ARM_CC) CPPFLAGS='$(ARM_HEADERS:%=-isystem $(ARM_ROOT)/usr/include/%)' \
    $(addsuffix _CFLAGS=,HDF5 HWLOC JANSSON CMOCKA) HDF5_LIBS=-lhdf5_serial LDLIBS=-lmpich \
    LDFLAGS='-L$(ARM_ROOT)/usr/lib/aarch64-linux-gnu -Wl,--as-needed,--allow-shlib-undefined'

$(ARM_ROOT):
	tests/emulated/get-arm-libraries $(@D)

# aarch64/run is laid out as a build folder, of scripts that start the emulator.
aarch64: | $(ARM_ROOT)
	@$(MAKE) $(call flavour,$(ARM_SETTINGS),$(ARM_PROGRAMS))
	@for program in $(ARM_PROGRAMS:$(BUILD)/%=%); do \
	    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$$@"\n' $(ARM_ROOT) $(abspath $(BUILD))/$@/$$program | \
	    install -D /dev/stdin $(BUILD)/$@/run/$$program; done

test-aarch64: aarch64 ## run the C tests and the known answers on an emulated Arm CPU
	@$(call run_each,$(UNIT_TESTS:$(BUILD)/%=$(BUILD)/aarch64/run/%))
	HEATSCALE_MPIEXEC=mpiexec.hydra UCX_TLS=self,posix $(call pytest,$(BUILD)/aarch64/run) \
	    tests/test_emulated_cpu.py -m platform

# ---- Another MPI, whose mpicc and mpiexec are in $(OTHER_MPI)/bin

other-mpi: $(CORE)
	$(if $(OTHER_MPI),,$(error name the MPI library's folder, as in OTHER_MPI=/opt/intel/oneapi/mpi/latest))
	@$(MAKE) $(call flavour,CORE_FROM=$(BUILD) MPICC=$(OTHER_MPI)/bin/mpicc,$(filter-out %-omp,$(CPU_DRIVERS)))

test-other-mpi: all other-mpi ## check that sweeps bind rightly under the MPI in the folder OTHER_MPI
	OTHER_MPI=$(call quote,$(OTHER_MPI)) $(call pytest,$(BUILD)) tests/harness/test_launchers.py -m platform -rP
