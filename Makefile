# heatscale. `make help` lists the targets, and mk/settings.mk what a site may set in config.mk.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all simgrid help info clean bench FORCE

# Other software sets these common names in the environment, for its own ends.
$(foreach name,BUILD DEBUG VENV CONDA_ENV EXTRAS, \
    $(if $(filter environment,$(origin $(name))),$(eval undefine $(name))))

-include config.mk
include mk/settings.mk

# ---- What goes into each driver

sources = $(sort $(wildcard $(1)))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(call sources,$(1))))

SIMD := $(foreach isa,$(ISAS), \
    $(patsubst %.c,$(BUILD)/obj/%.$(isa).o,$(call sources,kernels/cpu/simd/*.c)) \
    $(patsubst %.c,$(BUILD)/obj/%.single.$(isa).o,$(call sources,kernels/cpu/simd/relax.c)))

# Compiled once, so that every driver runs the same object code.
CORE_FOLDERS := base kernels kernels/cpu kernels/reference solvers solvers/methods solvers/preconditioners comm \
    comm/device comm/halo comm/threads machine io io/deck io/fields drivers
CORE := $(SIMD) $(BUILD)/obj/generated.o $(filter-out $(call objects,drivers/main_*.c), \
    $(call objects,$(addsuffix /*.c,$(CORE_FOLDERS))))

HDF5_USERS := $(call objects,io/fields/*.c)

# A build with another MPI or HDF5 borrows the rest of the core from the build folder CORE_FROM.
ifdef CORE_FROM
CORE := $(HDF5_USERS) $(patsubst $(BUILD)/%,$(CORE_FROM)/%,$(filter-out $(HDF5_USERS),$(CORE)))
endif

MPI := $(call objects,comm/mpi/*.c io/fields/mpi/*.c)
NO_MPI := $(call objects,comm/no_mpi/*.c io/fields/no_mpi/*.c)
OMP := $(call objects,comm/omp/*.c)
NO_OMP := $(call objects,comm/no_omp/*.c)
CUDA := $(call objects,kernels/cuda/*.cu kernels/cuda/*.c)
OPENCL := $(call objects,kernels/opencl/*.c) $(BUILD)/obj/opencl_source.o
OFFLOAD := $(call objects,kernels/target/*.c)
SIMGRID := $(call objects,comm/simgrid/*.c kernels/modelled/*.c)

# The OpenCL program, in the order of its #includes.
OPENCL_SOURCES := kernels/opencl/prelude.cl base/inline.h kernels/arithmetic.h kernels/cg_state.h \
    $(patsubst %,kernels/reference/%.h,launch cells cg_cells stencil_cells weighted_cells walk) \
    kernels/opencl/entries.cl

$(BUILD)/lib/mpi.a: $(CORE) $(MPI) $(NO_OMP)
$(BUILD)/lib/omp.a: $(CORE) $(NO_MPI) $(OMP)
$(BUILD)/lib/hybrid.a: $(CORE) $(MPI) $(OMP)
$(BUILD)/lib/cuda.a: $(CORE) $(MPI) $(NO_OMP) $(CUDA)
$(BUILD)/lib/cuda-threads.a: $(CORE) $(NO_MPI) $(OMP) $(CUDA)
$(BUILD)/lib/opencl.a: $(CORE) $(MPI) $(NO_OMP) $(OPENCL)
$(BUILD)/lib/target.a: $(CORE) $(MPI) $(NO_OMP) $(OFFLOAD)
$(BUILD)/lib/smpi.a: $(filter-out %/comm/threads/counter.o,$(CORE)) $(SIMGRID) $(call objects,io/fields/no_mpi/*.c)

# $(call link,MODEL) links the target from its objects and archives.
LINKER_mpi = $(MPICC)
LINKER_omp = $(HDF5_CC) $(OPENMP_FLAGS)
LINKER_hybrid = $(MPICC) $(OPENMP_FLAGS)
LINKER_cuda = $(MPICC)
LINKER_cuda-threads = $(LINKER_omp)
LINKER_opencl = $(MPICC)
LINKER_target = $(MPICC) $(OFFLOAD_FLAGS)
LINKER_smpi = $(HDF5_CC)
LIBS_smpi = $(SIMGRID_LIBS)
LIBS_cuda = $(CUDA_LIBS)
LIBS_cuda-threads = $(CUDA_LIBS)
LIBS_opencl = $(OPENCL_LIBS)
LIBS_target = -ldl
link = $(call step,link) $(LINKER_$(1)) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o %.a,$^) \
    $(LIBS) $(LIBS_$(1))

CPU_MODELS := mpi omp hybrid
DEVICE_MODELS := $(if $(HAVE_NVCC),cuda) $(if $(HAVE_OPENCL),opencl) $(if $(HAVE_OFFLOAD),target)
MODELS := $(CPU_MODELS) $(DEVICE_MODELS) $(if $(HAVE_NVCC),cuda-threads)
EVERY_MODEL := $(CPU_MODELS) cuda cuda-threads opencl target
DRIVERS := $(MODELS:%=$(BUILD)/heatscale-%)

BINDER := $(BUILD)/heatscale-bind

all: $(DRIVERS) $(BINDER) $(BUILD)/heatscale ## build the drivers and the heatscale command; installs nothing
ifndef HAVE_NVCC
	@echo "heatscale-cuda was not built, because there is no nvcc$(if $(OLD_NVCC), of CUDA 11.8 or later)."
endif
ifndef HAVE_OPENCL
	@echo "heatscale-opencl was not built, because there are no OpenCL headers and loader."
endif
ifndef HAVE_OFFLOAD
	@echo "heatscale-target was not built, because OFFLOAD_FLAGS give the compiler no OpenMP offload."
endif

simgrid: $(BUILD)/heatscale-smpi ## build heatscale-smpi, which runs the CPU drivers on a simulated cluster

$(EVERY_MODEL:%=$(BUILD)/heatscale-%) $(BUILD)/heatscale-smpi: \
$(BUILD)/heatscale-%: $(BUILD)/obj/drivers/main_%.o $(BUILD)/lib/%.a
	$(call link,$*)

# Every rank starts as this program, so it links neither MPI nor HDF5.
$(BINDER): $(call objects,machine/bind/*.c machine/gpus.c base/error.c)
	$(call step,link) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(HWLOC_LIBS) -ldl $(LDLIBS)

$(BUILD)/heatscale: FORCE
	$(call update,mk/write-launcher $(call quote,$(abspath $(BUILD))) \
	    $(call quote,$(CURDIR)/configs) $(call quote,$(CURDIR)/scripts) $(call quote,$(PYTHON)) \
	    $(call quote,$(CONDA_BIN)))
	@chmod +x $@

bench: setup ## time every solver on this machine
	@$(MAKE) $(PARALLEL) all
	$(BUILD)/heatscale bench $(BENCH_FLAGS)

clean: ## remove the build folder
	@[ ! -e $(BUILD) ] || { [ -d $(BUILD)/settings ] && [ ! -e $(BUILD)/Makefile ]; } || \
	    { echo "$(BUILD) is not only a build folder, so it stays." >&2; exit 2; }
	rm -rf $(BUILD)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.* ## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) | \
	    awk -F '|' '{ printf "  make %-16s%s\n", $$1, $$2 }'

info: ## show the compilers, flags and libraries in use
	@$(foreach name,VERSION COMMIT MODELS $(SETTINGS) PYTHON PREFIX, \
	    printf '%-16s%s\n' $(name) $(call quote,$(strip $($(name))));)

include mk/compile.mk
include mk/setup.mk
include mk/install.mk
include mk/test.mk
include mk/flavours.mk
include mk/platforms.mk
include mk/lint.mk
