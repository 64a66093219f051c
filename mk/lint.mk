# Formatting and linting.

.PHONY: format lint lint-format lint-c lint-python lint-shell

find_sources = $(sort $(shell find base comm drivers io kernels machine solvers tests -name '*.$(1)'))
C_FILES = $(foreach suffix,c h cu cuh,$(call find_sources,$(suffix)))
SHELL_FILES = $(shell grep -rlE '^.!/bin/(ba)?sh' .ci mk scripts tests --exclude='*.py*' --exclude='*.j2')

# The files for clang-tidy.
TIDY ?= $(call find_sources,c)
TIDY_FLAGS = $(ALL_CPPFLAGS) $(LIBRARY_CFLAGS) $(call package_cflags,mpi-c) $(ALL_CFLAGS) \
    -fopenmp -DHS_ISA=baseline -fno-caret-diagnostics

format: ## format the C, CUDA and Python sources
	@clang-format -i $(C_FILES)
	@$(PYTHON_MODULE) ruff format

lint: lint-format lint-c lint-python lint-shell ## run clang-format, clang-tidy, ruff, mypy and shellcheck

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-c: $(TIDY:%=$(BUILD)/tidy/%)

$(BUILD)/tidy/%: FORCE
	@clang-tidy --quiet $* -- $(TIDY_FLAGS)

lint-python:
	$(PYTHON_MODULE) ruff check
	$(PYTHON_MODULE) ruff format --check
	$(PYTHON_MODULE) mypy

lint-shell:
	shellcheck $(SHELL_FILES)
