"""Find the sums of products of channels whose mean over space the data keeps in time."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.transforms.conservation import Invariant, Term, value_of
from orthosolver.utils.shapes import Frames

# The change of a quantity's mean, over its change at a point. Rounding leaves about 1e-6.
LARGEST_DRIFT = 1e-4
FEWEST_STEPS, STEPS_PER_TERM = 4, 30  # so that nothing fits by chance
MOST_OTHER_TERMS = 3  # as a kinetic energy has in 3D
MOST_CHANNELS_IN_PRODUCTS = 6
AT_AN_END = 0.1  # of the change elsewhere, which a flux through that end would then have shown in


def reach_every_end(pairs: Frames, periodic: Sequence[bool]) -> bool:
    """Whether each channel changes at each end of the domain. If not, the data has not shown that
    nothing can pass there."""
    squares = pairs.diff(dim=1)[:, 0].square()
    walls = [axis for axis, is_periodic in enumerate(periodic, start=1) if not is_periodic]
    ends = (squares.select(axis, end) for axis in walls for end in (0, -1))
    least = AT_AN_END**2 * squares.flatten(0, -2).mean(dim=0)
    return all((each.flatten(0, -2).mean(dim=0) >= least).all() for each in ends)


def find_invariants(
    pairs: Frames, names: Sequence[str], positive: Sequence[str]
) -> tuple[Invariant, ...]:
    """At most one for each channel, simplest first. `pairs` are successive physical frames."""
    channels = dict(zip(names, pairs.double().flatten(2, -2).unbind(-1), strict=True))
    found: dict[str, Invariant] = {}
    if len(pairs) < FEWEST_STEPS:
        return ()

    has_products = len(names) <= MOST_CHANNELS_IN_PRODUCTS

    def another(most_terms: int) -> Invariant | None:
        weights = [None, *(name for name in found if has_products and name in positive)]
        products = [
            Term(1, (*filter(None, [weight]), *pair))
            for weight in weights
            for pair in combinations_with_replacement(found if most_terms else (), 2)
        ]
        open_ = (Invariant(n, w) for w, n in product(weights, names) if n not in found)
        completed = (_completed(each, products, most_terms, channels) for each in open_)
        return next(filter(None, completed), None)

    most_terms = min(MOST_OTHER_TERMS, len(pairs) // STEPS_PER_TERM) if has_products else 0
    while invariant := another(0) or (most_terms and another(most_terms)):
        found[invariant.channel] = invariant
    return tuple(found.values())


def _completed(
    start: Invariant, products: Sequence[Term], most_terms: int, channels: dict[str, Tensor]
) -> Invariant | None:
    """With the fewest of `products` that make it an invariant, taken greedily, if any do."""
    change = _change(start.terms[0], channels)
    drift, allowed = change.mean(dim=1), LARGEST_DRIFT * _rms(change)
    if _rms(drift) < allowed:
        return start
    drifts = {term: _change(term, channels).mean(dim=1) for term in products}

    def fitted(terms: Sequence[Term]) -> tuple[float, list[float]]:
        columns = torch.stack([drifts[term] for term in terms], dim=1)
        factors = torch.linalg.pinv(columns) @ -drift
        return _rms(drift + columns @ factors), factors.tolist()

    chosen: list[Term] = []
    for _ in range(min(most_terms, len(products))):
        chosen.append(min(drifts, key=lambda term: fitted([*chosen, term])[0]))
        left, factors = fitted(chosen)
        if left < allowed:
            others = (
                Term(float(f"{f:.6g}"), t.channels) for f, t in zip(factors, chosen, strict=True)
            )
            return Invariant(start.channel, start.weight, tuple(others))
    return None


def _change(term: Term, channels: dict[str, Tensor]) -> Float[Tensor, "step point"]:
    return value_of(term, channels).diff(dim=1)[:, 0]


def _rms(values: Tensor) -> float:
    return values.square().mean().sqrt().item()
