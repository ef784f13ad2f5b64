"""Running nutpie's NUTS on a compiled density.

nutpie's public way in for a density that it did not compile, `from_pyfunc`, calls Python at every
step, so the chains could not run side by side. This hands it the C function instead.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compile_pymc import CompiledPyMCModel

from twinbayes.common.arrays import Array
from twinbayes.common.errors import InputError
from twinbayes.common.threads import worker_threads
from twinbayes.io.progress import progress as progress_bar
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
    if density.no_gradient:
        raise InputError(f"NUTS needs the model's gradient, and it has none: {density.no_gradient}")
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
    cores = min(chains, cores or os.cpu_count() or 1)
    # The chains run side by side, so BLAS must not start as many threads again for each.
    with (
        worker_threads(cores),
        progress_bar("NUTS", chains * (tune + draws), "draw", progress) as reach,
    ):

        def advance(states: Any) -> None:
            reach(sum(chain.finished_draws for chain in states))

        sampler = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=cores,
            seed=seed,
            target_accept=target_accept,
            adaptation=adaptation,
            progress_bar=False,
            progress_callback=None if progress is False else advance,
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
    positions = np.stack([pa.array(chain["position"])[tune:].flatten() for chain in stored])
    return positions.reshape(chains, draws, dim), {
        name: np.stack([pa.array(chain[name])[tune:].to_numpy(False) for chain in statistics])
        for name in STATISTICS
    }
