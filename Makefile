PYTHON ?= python3
export PEAS_DATA ?= $(abspath ../shared/data)
BIN := $(CURDIR)/.venv/bin
QGIS := PEAS_PYTHON="$(BIN)/python" scripts/with-qgis
QGIS_TESTS := cd tests/qgis && PYTHONPATH="$(CURDIR)/.build/pytest" PEAS_PYTHON="$(BIN)/python" ../../scripts/with-qgis python -m pytest
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: env demo test lint test-engine test-engine-main test-engine-apart test-qgis walk desktop zip bench bench-gpu detector starter tops chains reference

env: .venv/.engine

.venv/.engine: resources/pins.txt pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --requirement resources/pins.txt
	"$(BIN)/pip" install --quiet --no-deps --editable .
	touch $@

.venv/.tools: .venv/.engine tests/pins.txt
	"$(BIN)/pip" install --quiet --requirement tests/pins.txt
	"$(BIN)/pip" install --quiet --upgrade --target .build/pytest --constraint tests/pins.txt pytest
	touch $@

demo: .venv/.tools
	$(QGIS) python scripts/demo.py

# The suites run side by side, so idle threads must not spin.
test: lint desktop
	scripts/with-qgis true
	OMP_WAIT_POLICY=PASSIVE $(MAKE) --jobs 3 --output-sync test-engine test-qgis

lint: .venv/.tools
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	mkdir -p .build/link/peas
	ln -sf "$(CURDIR)"/__init__.py "$(CURDIR)"/peas_qgis "$(CURDIR)"/processing_algorithms .build/link/peas/
	cd .build/link && "$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --package peas
	"$(BIN)/mypy" --explicit-package-bases recipes benchmarks scripts
	PYTHONPATH=.build/link "$(BIN)/lint-imports" --no-logo
	"$(BIN)/bandit" --quiet --recursive __init__.py peas_qgis processing_algorithms
	git ls-files -z | xargs -0 "$(BIN)/detect-secrets-hook"

# These tests are slow and share no trained model with the rest, so they can run beside it.
APART := cars/training landcover/training/test_default_recipe.py test_release.py
test-engine: test-engine-main test-engine-apart

test-engine-main: .venv/.tools
	cd tests/engine && "$(BIN)/python" -m pytest $(addprefix --ignore=,$(APART))

test-engine-apart: .venv/.tools
	cd tests/engine && "$(BIN)/python" -m pytest $(APART)

test-qgis: .venv/.tools desktop
	$(QGIS_TESTS)

walk: .venv/.tools desktop
	rm -rf .build/walk
	mkdir -p .build/walk
	export WALK_FOLDER="$(CURDIR)/.build/walk" WALK_SURVEY="$(PEAS_DATA)/lidar/town_us" && $(QGIS_TESTS) test_walk.py

# A screen, a window manager and a mouse, for the walk through the tutorial.
desktop:
	@for program in Xvfb xauth openbox xdotool; do command -v $$program >/dev/null || missing=yes; done; \
	[ -z "$$missing" ] || { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y xvfb xauth openbox xdotool; }

zip:
	$(PYTHON) scripts/build_zip.py

# SAHI asks for the OpenCV that needs a display, and works as well with ours.
.venv/.peers: .venv/.tools
	"$(BIN)/pip" install --quiet --no-deps sahi==0.12.8 fire==0.7.1 termcolor==3.4.0
	touch $@

bench: .venv/.peers
	$(QGIS) "$(BIN)/python" -E -m benchmarks $(ONLY)

bench-gpu: $(if $(wildcard .venv/.engine),.venv/.peers)
	$(if $(wildcard .venv/.engine),"$(BIN)/python",$(PYTHON)) -m benchmarks.gpu

detector: .venv/.engine
	"$(BIN)/python" -m recipes.detector "$(PEAS_DATA)" .build/detector peas_qgis/cars/cars.peas

starter: .venv/.engine
	"$(BIN)/python" -m recipes.starter "$(PEAS_DATA)" .build/starter peas_qgis/landcover/starter.peas

tops: .venv/.engine
	"$(BIN)/python" -m recipes.tops peas_qgis/analysis/trees/tops.peas

chains: .venv/.tools
	QT_HASH_SEED=0 $(QGIS) python scripts/build_chains.py

reference: .venv/.tools
	"$(BIN)/python" scripts/build_stub.py > peas_qgis/__init__.pyi
	"$(BIN)/python" scripts/build_reference.py > docs/tools.md
