# Installing, and the source tarball.

.PHONY: install install-files uninstall dist

BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
DATADIR = $(PREFIX)/share
OWN_LIBDIR = $(LIBDIR)/heatscale
OWN_DATADIR = $(DATADIR)/heatscale

staged = $(call quote,$(DESTDIR)$(1))

# The install must outlive the checkout, so it gets a venv and a conda environment of its own where
# it needs them. A conda environment cannot be staged.
OWN_VENV = $(DESTDIR)$(OWN_LIBDIR)/venv
OWN_SETTINGS = VENV=$(call quote,$(OWN_VENV)) \
    CONDA_ENV=$(call quote,$(if $(DESTDIR),,$(OWN_LIBDIR)/conda)) \
    $(if $(findstring $(CURDIR)/,$(shell command -v python3)),PYTHON=$(call quote,$(OWN_VENV)/bin/python))

absolute_prefix = case $(call quote,$(PREFIX)) in /*) ;; \
    *) echo "PREFIX must be an absolute path, such as $$HOME/.local" >&2; exit 2;; esac

install: ## install under PREFIX (and DESTDIR), with whatever that lacks
	@$(absolute_prefix)
	@umask 022 && mkdir -p $(call staged,$(OWN_LIBDIR))
	@umask 022 && $(MAKE) $(OWN_SETTINGS) setup
	@$(MAKE) $(OWN_SETTINGS) $(PARALLEL) install-files

install-files: $(DRIVERS) $(BINDER) ## install heatscale's own files alone; downloads nothing
	@$(absolute_prefix)
	rm -rf $(call staged,$(OWN_LIBDIR)/python)
	umask 022 && mkdir -p $(call staged,$(BINDIR))
	install -m 755 $(DRIVERS) $(BINDER) $(wildcard $(BUILD)/heatscale-smpi) $(call staged,$(BINDIR))
	@$(call copy,scripts,heatscale,$(OWN_LIBDIR)/python)
	@$(call copy,.,$(DATA),$(OWN_DATADIR))
	@python=$$($(call quote,$(PYTHON)) -c 'import sys; print(sys.executable)') && \
	    mk/write-launcher $(call quote,$(BINDIR)) $(call quote,$(OWN_DATADIR)/configs) \
	    $(call quote,$(OWN_LIBDIR)/python) "$${python#$(call quote,$(DESTDIR))}" \
	    $(call quote,$(CONDA_BIN)) >$(call staged,$(BINDIR)/heatscale)
	@chmod 755 $(call staged,$(BINDIR)/heatscale)
	@echo "Installed. With $(BINDIR) on PATH, try: heatscale sweep quick"

# The manual links to all of these.
DATA = configs docs integrations results README.md CHANGELOG.md CITATION.cff LICENSE

# $(call files,FOLDER,PATHS) lists the files to install, and $(call copy,FOLDER,PATHS,TO) does so.
files = (cd $(1) && find $(2) -type f -not -path '*/__pycache__/*' -not -path 'results/*/work/*')
copy = $(call files,$(1),$(2)) | while read -r file; do \
    install -D -m 644 "$(1)/$$file" $(call staged,$(3))"/$$file" || exit; done

# Decks and machine files that users have put beside ours stay.
uninstall: ## remove what install put under PREFIX
	@$(absolute_prefix)
	rm -f $(foreach name,heatscale $(addprefix heatscale-,$(EVERY_MODEL) smpi bind), \
	    $(call staged,$(BINDIR)/$(name)))
	rm -rf $(call staged,$(OWN_LIBDIR))
	@$(call files,.,$(DATA)) | while read -r file; do rm -f $(call staged,$(OWN_DATADIR))"/$$file"; done
	@[ ! -d $(call staged,$(OWN_DATADIR)) ] || find $(call staged,$(OWN_DATADIR)) -type d -empty -delete

dist: ## pack the last commit as heatscale-VERSION.tar.gz, in the build folder
	@git diff --quiet HEAD || echo "Changes that are not committed are left out."
	@mkdir -p $(BUILD)
	git archive --prefix=heatscale-$(VERSION)/ -o $(BUILD)/heatscale-$(VERSION).tar.gz HEAD
