"""The evidence of any PyMC model. `model.evidence` is the way in.

Reading the model:   from_bambi, density, positions, graphs, labels, starts, improper, provenance
Putting it together: own_draws (sampling), prior_mass, integral, repair
The bridge:          estimate, trust, chains, and its proposal (ellipse, margins, straightening)
Other modes:         symmetry, modes, ascent
Funnels:             scales, funnel_integral, laplace, refitting
Importance sampling: importance, mixture, copula

Only the modules of the first line, own_draws and prior_mass know of PyMC.
"""
