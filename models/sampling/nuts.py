"""Running nutpie's NUTS on a compiled density."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compile_pymc import CompiledPyMCModel
from tqdm import tqdm

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.models.sampling.compiled import Density, copy_function

STATISTICS = ("diverging", "logp", "energy", "depth", "n_steps", "step_size", "mean_tree_accept")


def nuts(
    density: Density,
    start: Callable[[int], Array],
    *,
    draws: int,
    tune: int,
    chains: int,
    seed: int,
    target_accept: float,
    adaptation: str = "diag",
    cores: int | None = None,
    progress: bool | None = None,
) -> tuple[Array, dict[str, Array]]:
    """Positions as chains × draws × dimensions, and the sampler's statistics."""
    dim = density.dim
    model = CompiledPyMCModel(
        dims={},
        compiled_logp_func=density.function,
        compiled_expand_func=copy_function(),
        initial_point_func=start,
        shared_data={},
        shared_var_keys={},
        user_data=density.header[0],
        n_expanded=dim,
        shape_info=(["position"], [slice(0, dim)], [(dim,)]),
        logp_func=density,
        expand_func=None,
        _n_dim=dim,
        _shapes={"position": (dim,)},
        _coords={},
    )
    shown = sys.stderr.isatty() if progress is None else progress
    bar = tqdm(
        desc="NUTS", total=chains * (tune + draws), unit="draw", leave=False, disable=not shown
    )

    def advance(states: Any) -> None:
        bar.update(sum(chain.finished_draws for chain in states) - bar.n)

    sampler = nutpie.sample(
        model,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=min(chains, cores or os.cpu_count() or 1),
        seed=seed,
        target_accept=target_accept,
        adaptation=adaptation,
        progress_bar=False,
        progress_callback=advance if shown else None,
        return_raw_trace=True,
        blocking=False,
    )
    try:
        stored, statistics = sampler.wait().get_arrow_trace()
    except RuntimeError as error:
        raise InputError(f"NUTS could not run on this model: {error}") from None
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    finally:
        bar.close()
    positions = np.stack([pa.array(chain["position"])[tune:].flatten() for chain in stored])
    return positions.reshape(chains, draws, dim), {
        name: np.stack([pa.array(chain[name])[tune:].to_numpy(False) for chain in statistics])
        for name in STATISTICS
    }
