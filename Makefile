PYTHON ?= python3
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH_CU126_INDEX ?= https://download.pytorch.org/whl/cu126

# On Linux, torch's default build has gigabytes of CUDA 13, which needs driver 580 and a card of
# compute capability 7.5. Other machines get the build that suits them, if pip finds it.
CARD = nvidia-smi --query-gpu=driver_version$(1) --format=csv,noheader 2>/dev/null
CAPABILITY := ,compute_cap
TORCH_BUILD ?= $(shell [ "$$(uname)" = Linux ] && { $(call CARD,$(CAPABILITY)) || $(call CARD,); } \
	| awk -F, '$$1 + 0 {found = 1; if ($$1 + 0 < 580 || $$2 + 0 < 7.5) old = 1} \
		END {print !found ? "cpu" : old ? "cu126" : ""}')
TORCH_INDEX = $(if $(filter cpu,$(TORCH_BUILD)),$(TORCH_CPU_INDEX),$(TORCH_CU126_INDEX))

TORCH := $(shell grep '^torch==' constraints.txt)
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check
READY := .venv/.installed
# DVC runs each stage with the first `python` on PATH.
IN_VENV := PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: docs lint pytest repro renew setup studies test

repro: $(READY)
	$(IN_VENV) dvc repro preprocess
	$(IN_VENV) python -m stages.parallel
	$(IN_VENV) dvc repro

renew: $(READY)
	$(IN_VENV) python -m benchmarks.renew

# FILES is a folder with the public files that reports/studies/README.md names.
STUDY = $(IN_VENV) python -m benchmarks.$(1) --jobs 2
studies: $(READY)
	$(PIP) --constraint constraints.txt --editable '.[benchmarks]'
	for name in accuracy public_series; do $(call STUDY,$$name) --files '$(FILES)' || exit; done
	$(call STUDY,meshes) --kratos '$(FILES)/meshes/cylinder'
	for name in defaults apebench stability error_bars speed leaderboard claims parametric \
		frequencies sensors; do $(call STUDY,$$name) || exit; done

setup: $(READY)

docs: $(READY)
	$(IN_VENV) mkdocs build

test: lint pytest

lint: $(READY)
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports --no-cache --no-logo

pytest: $(READY)
	$(IN_VENV) OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@if [ -n "$(TORCH_BUILD)" ]; then \
		$(PIP) --no-deps '$(TORCH)+$(TORCH_BUILD)' 2>/dev/null \
		|| $(PIP) --no-deps --index-url '$(TORCH_INDEX)' '$(TORCH)+$(TORCH_BUILD)' \
		|| echo "Found no $(TORCH_BUILD) build of torch; installing the default build."; \
	fi
	$(PIP) --constraint constraints.txt --editable '.[pipeline,onnx,mesh,dev]'
	@# A test reads its dummy data. Its own pin of fsspec would hold back DVC's.
	$(PIP) --no-deps --constraint constraints.txt the_well
	touch $@
