# Each `?=` setting may be given in config.mk or on make's command line, and most in the environment.

COMMA := ,

BUILD ?= build
PREFIX ?= /usr/local

VERSION := $(shell sed -n 's/^__version__ = "\(.*\)".*/\1/p' scripts/heatscale/__init__.py)
# git archive writes the commit into mk/commit.
COMMIT := $(or $(if $(wildcard .git),$(shell git describe --always --dirty --exclude '*')), \
    $(shell grep -v Format mk/commit),unknown)

# ---- What scripts/setup has installed, if anything

VENV ?= .venv
CONDA_ENV ?= .conda

# The whole path of a file or folder, if it exists. Unlike $(wildcard), this allows for spaces.
existing = $(shell [ -e '$(1)' ] && realpath -s '$(1)')

ifndef PYTHON
PYTHON := $(or $(call existing,$(VENV)/bin/python),python3)
endif

CONDA_ROOT := $(if $(CONDA_ENV),$(call existing,$(CONDA_ENV)))
ifdef CONDA_ROOT
CONDA_BIN := $(CONDA_ROOT)/bin
CONDA_CPPFLAGS := -isystem $(CONDA_ROOT)/include
CONDA_LDFLAGS := -L$(CONDA_ROOT)/lib -Wl,-rpath,$(CONDA_ROOT)/lib
export PATH := $(CONDA_BIN):$(PATH)
ifeq ($(origin CC),default)
CC := $(or $(wildcard $(CONDA_BIN)/gcc),cc)
endif
ifneq ($(wildcard $(CONDA_BIN)/mpicc),)
MPICC ?= $(CONDA_BIN)/mpicc
export OMPI_CC = $(CC)
endif
endif

# demo, test and install build with several jobs, unless make was given -j itself.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell n=$$(nproc); echo $$((n < 8 ? n : 8))))

# ---- Compilers. CC and MPICC must be the same compiler underneath.

MPICC ?= mpicc
CFLAGS ?= -O2 -g
SIMD_FLAGS ?=
OPENMP_FLAGS ?= -fopenmp
ifeq ($(origin AR),default)
AR := $(or $(shell $(CC) -print-prog-name=ar 2>/dev/null),ar)
endif

# DEBUG=1 defines HS_DEBUG, which fills stale halos with NaN under the reference kernels. So does
# SANITIZE, which is what follows -fsanitize=. WERROR=1 makes warnings errors.
DEBUG ?=
SANITIZE ?=
WERROR ?=
DEBUGGING = $(filter-out 0,$(DEBUG))$(SANITIZE)

ALL_CPPFLAGS = -I. -D_GNU_SOURCE $(if $(DEBUGGING),-DHS_DEBUG) \
    $(if $(filter-out baseline,$(ISAS)),,-DHS_BASELINE_ONLY) \
    $(CPPFLAGS) $(CONDA_CPPFLAGS)
ALL_LDFLAGS = $(LDFLAGS) $(CONDA_LDFLAGS)

# $(call accepted,FLAGS) is FLAGS if the compiler knows them all, and else nothing.
accepted = $(shell echo 'typedef int t;' | $(CC) $(1) -x c -c - -o /dev/null 2>/dev/null && echo '$(1)')

WARNINGS := $(call accepted,-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
# Some compilers reorder sums and assume that there is no NaN, unless told not to. These are the words
# of Intel's, of GCC and Clang, and of NVIDIA's. base/inline.h refuses flags that undo them.
IEEE_FLAGS := $(or $(call accepted,-fp-model=precise),$(call accepted,-fno-fast-math),$(call accepted,-Kieee))
ALL_CFLAGS = -std=c11 $(WARNINGS) $(if $(filter-out 0,$(WERROR)),-Werror) $(IEEE_FLAGS) $(CFLAGS) \
    $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

# The vector kernels are built for each instruction set, and a run picks one.
TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
ISA_FLAGS_avx2 = -mavx2 -mfma
ISA_FLAGS_avx512 = -mavx512f -mavx512vl -mavx512dq -mfma
ifndef ISAS
ISAS := baseline $(if $(filter x86_64-%,$(TARGET)),$(if $(call accepted,$(ISA_FLAGS_avx512)),avx2 avx512))
endif
CONTRACT := $(call accepted,-ffp-contract=fast)
# Tracking variables through all their inlining would double the kernels' compile time. Lines remain.
LINES_ONLY := $(if $(filter -g,$(CFLAGS)),$(call accepted,-g1))
ALL_SIMD_FLAGS = -O3 $(CONTRACT) $(LINES_ONLY) $(SIMD_FLAGS)

# ---- Libraries, from pkg-config where it knows them and else from the compiler's own paths

package_cflags = $(patsubst -I%,-isystem%,$(shell pkg-config --cflags $(1) 2>/dev/null))
package_libs = $(shell pkg-config --libs $(1) 2>/dev/null || echo -l$(1))

# $(call library,NAME,PACKAGE) gives NAME_CFLAGS and NAME_LIBS their defaults.
define library
ifeq ($$(origin $(1)_LIBS),undefined)
$(1)_LIBS := $$(call package_libs,$(2))
endif
ifeq ($$(origin $(1)_CFLAGS),undefined)
$(1)_CFLAGS := $$(call package_cflags,$(2))
endif
endef

# Either build of HDF5 serves. The serial one keeps MPI out of heatscale-omp.
HDF5_PACKAGE ?= $(shell pkg-config --exists hdf5-serial 2>/dev/null && echo hdf5-serial || echo hdf5)

$(eval $(call library,HDF5,$(HDF5_PACKAGE)))
$(eval $(call library,HWLOC,hwloc))
$(eval $(call library,JANSSON,jansson))
$(eval $(call library,CMOCKA,cmocka))
$(eval $(call library,SIMGRID,simgrid))

# The headers of a parallel HDF5 need MPI's.
HDF5_NEEDS_MPI := $(shell $(CC) $(ALL_CPPFLAGS) $(HDF5_CFLAGS) -include H5pubconf.h -dM -E - \
    </dev/null 2>/dev/null | grep 'H5_HAVE_PARALLEL 1')
HDF5_CC = $(if $(HDF5_NEEDS_MPI),$(MPICC),$(CC))

# $(call foreign_mpi,MPICC) is the MPI library of a parallel HDF5, unless it is MPICC's own.
foreign_mpi = $(if $(HDF5_NEEDS_MPI),$(shell mk/foreign-mpi '$(1)' '$(HDF5_LIBS)' $(ALL_LDFLAGS)))

LIBRARY_CFLAGS = $(HDF5_CFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)
LIBS = $(HDF5_LIBS) $(HWLOC_LIBS) $(JANSSON_LIBS) -lm -ldl -pthread $(LDLIBS)

# ---- CUDA. `make NVCC=` leaves it out.

NVCC ?= nvcc
HAVE_NVCC := $(if $(NVCC),$(shell command -v $(NVCC)))

# Kernels are launched with cudaLaunchKernelEx, which came with CUDA 11.8.
OLD_NVCC := $(if $(HAVE_NVCC),$(shell $(NVCC) --version | grep -E 'release ([0-9]|10)\.|release 11\.[0-7],'))
ifdef OLD_NVCC
HAVE_NVCC :=
endif

ifdef HAVE_NVCC
CUDA_HOME ?= $(abspath $(dir $(realpath $(HAVE_NVCC)))..)
CUDA_LIBS ?= $(addprefix -L,$(dir $(wildcard \
    $(patsubst %,$(CUDA_HOME)/%/libcudart_static.a,lib64 lib targets/*/lib)))) \
    -lcudart_static -lstdc++ -ldl -lrt
# With this header, which comes with CUDA, every driver shows its phases to a profiler.
NVTX_CFLAGS ?= $(addprefix -idirafter ,$(wildcard $(CUDA_HOME)/include $(CUDA_HOME)/targets/*/include))
# V100, A100, L40, H100 and B200, as far as this nvcc knows them. Other GPUs compile the PTX.
ifndef CUDA_ARCH
CUDA_ARCH := $(filter 70 80 89 90 100,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
endif
endif

NVCCFLAGS ?= -O3 -lineinfo
CUDA_PTX = $(lastword $(CUDA_ARCH:sm_%=%))
ALL_NVCCFLAGS = -std=c++17 $(NVCCFLAGS) -Xcompiler -Wall,-Wextra \
    $(if $(filter-out 0,$(WERROR)),-Werror all-warnings) \
    $(foreach arch,$(CUDA_ARCH:sm_%=%),-gencode arch=compute_$(arch),code=sm_$(arch)) \
    -gencode arch=compute_$(CUDA_PTX),code=compute_$(CUDA_PTX)

# ---- OpenCL and OpenMP offload. `make OPENCL_LIBS= OFFLOAD_FLAGS=` leaves them out.

# $(call can_link,HEADER,EXPRESSION,FLAGS) is not empty if a program that returns EXPRESSION links.
can_link = $(if $(strip $(3)),$(shell echo 'int main(void) { return $(2); }' | $(CC) $(ALL_CPPFLAGS) \
    -include $(1) -x c - -x none $(ALL_LDFLAGS) $(3) -o /dev/null 2>/dev/null && echo yes))

$(eval $(call library,OPENCL,OpenCL))
HAVE_OPENCL := $(if $(OPENCL_LIBS),$(call can_link,CL/cl.h,clFinish(0),$(OPENCL_CFLAGS) $(OPENCL_LIBS)))

# GCC compiles for NVIDIA GPUs if its nvptx compiler is installed. The driver compiles that PTX for
# the GPU at hand, so it need not pass whichever ptxas is on PATH. Without -O2, kernels overflow
# their stacks.
NVPTX_OPTIONS = -misa=sm_80 -Wa,--no-verify
NVPTX_FLAGS = -foffload=nvptx-none $(addprefix -foffload-options=nvptx-none=,$(NVPTX_OPTIONS)) \
    -O2 -fcf-protection=none -fno-stack-protector -no-pie
ifeq ($(origin OFFLOAD_FLAGS),undefined)
OFFLOAD_FLAGS := $(OPENMP_FLAGS) \
    $(if $(filter /%,$(shell $(CC) -print-prog-name=accel/nvptx-none/mkoffload 2>/dev/null)),$(NVPTX_FLAGS))
endif
HAVE_OFFLOAD := $(call can_link,omp.h,!omp_target_alloc(1$(COMMA) 0),$(OFFLOAD_FLAGS))

# A change to any of these rebuilds what it touches.
C_SETTINGS = CC MPICC ALL_CPPFLAGS ALL_CFLAGS ALL_SIMD_FLAGS ISAS OPENMP_FLAGS LIBRARY_CFLAGS \
    ALL_LDFLAGS LIBS
CUDA_SETTINGS = NVCC ALL_NVCCFLAGS CUDA_LIBS
PORTABLE_SETTINGS = OPENCL_CFLAGS OPENCL_LIBS OFFLOAD_FLAGS SIMGRID_CFLAGS SIMGRID_LIBS
SETTINGS = $(C_SETTINGS) $(PORTABLE_SETTINGS) $(if $(HAVE_NVCC),$(CUDA_SETTINGS))
