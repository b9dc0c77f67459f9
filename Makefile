PYTHON ?= python3
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

TORCH := $(shell grep '^torch==' constraints.txt)
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check
READY := .venv/.installed
# DVC runs each stage with the first `python` on PATH.
IN_VENV := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: repro setup test

repro: $(READY)
	$(IN_VENV) dvc repro

setup: $(READY)

test: $(READY)
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# On Linux, torch comes with gigabytes of CUDA. Without a GPU, take its CPU build if pip finds one.
$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		$(PIP) --no-deps '$(TORCH)+cpu' 2>/dev/null \
		|| $(PIP) --no-deps --index-url '$(TORCH_CPU_INDEX)' '$(TORCH)+cpu' \
		|| echo "Found no CPU build of torch; installing the default build."; \
	fi
	$(PIP) --constraint constraints.txt --editable '.[pipeline,onnx,dev]'
	@# A test reads its dummy data. Its own pin of fsspec would hold back DVC's.
	$(PIP) --no-deps --constraint constraints.txt the_well
	touch $@
