PYTHON ?= python3

.PHONY: demo test slow benchmarks

demo: .venv-demo/installed
	.venv-demo/bin/tfdet demo

test: .venv-tox/installed
	.venv-tox/bin/tox

slow: .venv-tox/installed
	.venv-tox/bin/tox run-parallel --parallel 2 --parallel-live -e peers,consumers,demo,keras-cv

benchmarks: .venv-tox/installed
	.venv-tox/bin/tox run -e benchmarks -- $(abspath $(BCCD))

.venv-demo/installed: setup.py
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv-tox/installed:
	$(PYTHON) -m venv .venv-tox
	.venv-tox/bin/python -m pip install --quiet tox
	touch $@
