# Finding what is missing, with the very settings that the build uses. scripts/setup installs it.

.PHONY: setup missing missing-python base-python demo

# Groups of optional dependencies in pyproject.toml.
EXTRAS ?=

setup: ## install what the build and the harness lack
	@MAKEFLAGS=$(call quote,$(filter-out -j% --jobserver%,$(MAKEFLAGS))) \
	    scripts/setup $(MAKE_COMMAND) $(call quote,$(VENV)) $(call quote,$(CONDA_ENV)) $(EXTRAS)

# $(call links,COMPILER,HEADER,FUNCTION,LIBRARIES)
links = mkdir -p $(BUILD)/settings && \
    echo 'int main(void) { void *volatile function = (void *)$(3); return !function; }' | \
    $(1) $(ALL_CPPFLAGS) $(LIBRARY_CFLAGS) $(addprefix -include ,$(2)) -x c - -x none \
    $(ALL_LDFLAGS) $(4) -o $(BUILD)/settings/probe >/dev/null 2>&1

missing:
	@$(call links,$(CC) $(OPENMP_FLAGS),omp.h,omp_get_thread_num) || echo compiler
	@$(call links,$(MPICC),mpi.h,MPI_Iallreduce) || echo mpi
	@$(call links,$(HDF5_CC),hdf5.h,H5Fstart_swmr_write,$(HDF5_LIBS)) || echo hdf5
	@$(call links,$(CC),hwloc.h,hwloc_bitmap_to_ulongs,$(HWLOC_LIBS)) || echo hwloc
	@$(call links,$(CC),jansson.h,json_pack,$(JANSSON_LIBS)) || echo jansson
ifneq ($(filter test,$(EXTRAS)),)
	@$(call links,$(CC),stdarg.h stddef.h stdint.h setjmp.h cmocka.h,_assert_true,$(CMOCKA_LIBS)) || \
	    echo cmocka
endif
	@[ -z "$$($(missing_python))" ] || [ -n "$$($(base_python))" ] || echo python
	@rm -f $(BUILD)/settings/probe

missing_python = $(call quote,$(PYTHON)) mk/requirements.py --missing $(EXTRAS) 2>/dev/null || \
    echo all that pyproject.toml lists
missing-python:
	@$(missing_python)

# The first Python that can make the venv.
base_python = for python in $(call quote,$(PYTHON)) python3 python3.14 python3.13 python3.12 python3.11; do \
    "$$python" -c 'import ensurepip, tomllib' 2>/dev/null && command -v "$$python" && break; done
base-python:
	@$(base_python)

# The second make sees what the first has installed.
demo: setup ## install what is missing, build, and plot a quick scaling sweep
	@$(MAKE) $(PARALLEL) all
	$(BUILD)/heatscale sweep quick
