# Thin wrappers over uv. They do all the set-up, and install uv into .uv/ where there is none.
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .uv/bin/uv)

# uv does not see pyenv's inactive interpreters, so put those that are new enough in its way.
PYENV_ROOT ?= $(shell pyenv root 2>/dev/null || echo $(HOME)/.pyenv)
NEWER := $(wildcard $(foreach minor,13 12 14,$(PYENV_ROOT)/versions/3.$(minor).*/bin))
EMPTY :=
RUN := PATH="$(subst $(EMPTY) ,,$(addsuffix :,$(NEWER)))$$PATH" UV_COMPILE_BYTECODE=1 $(UV)
SETUP := $(filter .uv/%,$(UV))

.PHONY: demo test lint wheel benchmark

demo: $(SETUP)
	$(RUN) run --frozen --no-dev twinbayes analyze

test: $(SETUP)
	$(RUN) run --frozen pytest -n 2

lint: $(SETUP)
	$(RUN) run --frozen ruff check
	$(RUN) run --frozen ruff format --check
	$(RUN) run --frozen mypy
	$(RUN) run --frozen lint-imports --no-cache

# Build the wheel, and run the main job from it outside the checkout.
wheel: $(SETUP)
	$(RUN) sync --locked
	$(RUN) build --wheel --clear --python .venv
	UV="$(if $(SETUP),$(CURDIR)/)$(UV)" bash .ci/check-wheel

benchmark: $(SETUP)
	$(RUN) run --frozen --group benchmarks python benchmarks/speed.py

.uv/bin/uv:
	python3 -m pip install --quiet --upgrade --target .uv uv
