import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.traversal import applys_between

from twinbayes.models.sampling.graphs import NUMPY
from twinbayes.models.sampling.products import MatrixVector, with_vector_products


@pytest.mark.parametrize("mode", [NUMPY, "NUMBA"], ids=["numpy", "numba"])
def test_products_and_their_gradients_are_those_of_pytensor(mode):
    A, x, z = pt.dmatrix(), pt.dvector(), pt.dvector()
    cost = (pt.sin(A @ x) * z).sum() + pt.exp(z @ A).sum()
    (rewritten,) = with_vector_products([cost])
    used = [node.op for node in applys_between([A, x, z], [rewritten])]
    assert used.count(MatrixVector(False)) == 2

    ours = pytensor.function([A, x, z], [rewritten, *pt.grad(rewritten, [A, x, z])], mode=mode)
    theirs = pytensor.function([A, x, z], [cost, *pt.grad(cost, [A, x, z])], mode=NUMPY)
    rng = np.random.default_rng(0)
    for rows, columns in (4, 3), (1, 1), (3, 0), (0, 2):
        values = [rng.normal(size=shape) for shape in ((rows, columns), columns, rows)]
        for found, expected in zip(ours(*values), theirs(*values), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-12)
