# How sources become objects and archives. V=1 shows the whole commands.

quote = '$(subst ','\'',$(1))'
step = $(if $(V),,@printf '  %-8s%s\n' $(1) $(patsubst $(BUILD)/%,%,$@) &&) mkdir -p $(@D) &&

# $(call update,COMMAND) makes COMMAND's output the target, and leaves it be if that is no change.
update = @mkdir -p $(@D) && { $(1); } >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }

print_settings = printf '%s\n' $(foreach name,$(1),$(call quote,$(name)=$(strip $($(name)))))

$(BUILD)/settings/c: FORCE
	$(foreach library,$(call foreign_mpi,$(MPICC)),$(error this HDF5 is parallel and links $(library), which \
	    is not the MPI of $(MPICC). Install a serial HDF5 (Debian: libhdf5-dev), or name one that suits in \
	    HDF5_PACKAGE or in HDF5_CFLAGS and HDF5_LIBS))
	$(call update,$(call print_settings,$(C_SETTINGS)); $(CC) --version; command -v $(firstword $(MPICC)) || true)

$(BUILD)/settings/cuda: FORCE
	$(call update,$(call print_settings,ALL_CPPFLAGS $(CUDA_SETTINGS)); $(NVCC) --version)

$(BUILD)/settings/nvtx: FORCE
	$(call update,$(call print_settings,NVTX_CFLAGS))

$(BUILD)/settings/portable: FORCE
	$(call update,$(call print_settings,$(PORTABLE_SETTINGS)))

# So that an archive loses the object of a source that is gone.
$(BUILD)/settings/objects: FORCE
	$(call update,echo $(CORE) $(MPI) $(NO_MPI) $(OMP) $(NO_OMP) $(CUDA) $(OPENCL) $(OFFLOAD) $(SIMGRID) \
	    $(TEST_SUPPORT))

COMPILER = $(CC)
compile = $(call step,cc) $(COMPILER) $(ALL_CPPFLAGS) $(LIBRARY_CFLAGS) $(ALL_CFLAGS) \
    $(OBJECT_FLAGS) $(1) -MMD -MP -c $< -o $@

$(HDF5_USERS): COMPILER = $(HDF5_CC)
$(MPI): COMPILER = $(MPICC)
$(OMP): OBJECT_FLAGS = $(OPENMP_FLAGS)
$(BUILD)/obj/machine/ranges.o: OBJECT_FLAGS = $(NVTX_CFLAGS)
$(BUILD)/obj/machine/ranges.o: $(BUILD)/settings/nvtx
$(OPENCL): OBJECT_FLAGS = $(OPENCL_CFLAGS)
$(OFFLOAD): OBJECT_FLAGS = $(OFFLOAD_FLAGS)
$(SIMGRID): OBJECT_FLAGS = $(SIMGRID_CFLAGS)
$(OPENCL) $(OFFLOAD) $(SIMGRID): $(BUILD)/settings/portable

$(BUILD)/obj/%.o: %.c $(BUILD)/settings/c
	$(call compile)

define isa_rules
$$(BUILD)/obj/%.single.$(1).o: %.c $$(BUILD)/settings/c
	$$(call compile,$$(ALL_SIMD_FLAGS) $$(ISA_FLAGS_$(1)) -DHS_ISA=$(1) -DHS_SINGLE)
$$(BUILD)/obj/%.$(1).o: %.c $$(BUILD)/settings/c
	$$(call compile,$$(ALL_SIMD_FLAGS) $$(ISA_FLAGS_$(1)) -DHS_ISA=$(1))
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rules,$(isa))))

$(BUILD)/obj/%.o: %.cu $(BUILD)/settings/cuda
	$(call step,nvcc) $(NVCC) $(ALL_CPPFLAGS) $(ALL_NVCCFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/generated.c: FORCE
	$(call update,mk/describe-build $(VERSION) $(COMMIT) "$$($(CC) --version | head -n 1)" \
	    $(call quote,$(strip $(filter-out -W%,$(ALL_CFLAGS)); kernels: $(ALL_SIMD_FLAGS))) \
	    $(if $(DEBUGGING),true,false) configs/answers.json)

$(BUILD)/opencl_source.c: $(OPENCL_SOURCES) mk/embed-opencl
	$(call step,embed) mk/embed-opencl $(OPENCL_SOURCES) >$@

$(BUILD)/obj/generated.o $(BUILD)/obj/opencl_source.o: $(BUILD)/obj/%.o: $(BUILD)/%.c $(BUILD)/settings/c
	$(call compile)

$(BUILD)/lib/%.a: $(BUILD)/settings/objects
	$(call step,ar) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
