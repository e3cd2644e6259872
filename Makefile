# uv finds or downloads Python 3.14, and installs the versions that constraints.txt pins.
UV := $(or $(shell command -v uv),$(CURDIR)/.venv-uv/bin/uv)
PYTHON_VERSION := $(shell cat .python-version)
TOX := "$(UV)" tool run --quiet --python $(PYTHON_VERSION) --constraints constraints.txt --with tox-uv tox

.PHONY: demo test slow benchmarks pins python

demo: python
	@test -x .venv-demo/bin/python$(PYTHON_VERSION) || "$(UV)" venv --quiet --clear .venv-demo
	"$(UV)" pip install --quiet --python .venv-demo --constraints constraints.txt --editable .
	.venv-demo/bin/tfdet demo

test: python
	$(TOX) run -e test -- $(ARGS)

slow: python
	$(TOX) run-parallel --parallel 2 --parallel-live -e slow,wheel,keras-cv -- $(ARGS)

benchmarks: python
	$(TOX) run -e benchmarks -- $(abspath $(BCCD))

pins: python
	"$(UV)" pip compile --quiet --upgrade --universal --no-annotate --custom-compile-command "make pins" \
		pyproject.toml --group test --group slow --group tox --output-file constraints.txt

# uv is installed from outside this folder, where .python-version cannot mislead pyenv's python3.
python:
	@test -x "$(UV)" || (cd / && python3 -m venv "$(CURDIR)/.venv-uv" && \
		"$(CURDIR)/.venv-uv/bin/pip" install --quiet --constraint "$(CURDIR)/constraints.txt" uv) > /dev/null 2>&1 || \
		{ echo "Install uv (https://docs.astral.sh/uv/), and run make again."; exit 1; }
	@"$(UV)" python find --quiet $(PYTHON_VERSION) > /dev/null 2>&1 || \
		"$(UV)" python install --no-bin $(PYTHON_VERSION) > /dev/null 2>&1 || \
		{ echo "Install Python $(PYTHON_VERSION), which uv could not find or download, and run make again."; exit 1; }
