"""Mutual information from nearest neighbours: the first estimator of Kraskov et al. (2004)."""

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.special import digamma

NEIGHBOURS = 5


def mutual_information(
    x: Float[np.ndarray, "sample first"], y: Float[np.ndarray, "sample second"]
) -> float:
    """In nats. For independent variables it scatters about zero, and so can be negative."""
    joint = np.hstack([x, y])
    distances, _ = KDTree(joint).query(joint, [NEIGHBOURS + 1], p=np.inf)
    strictly_inside = np.nextafter(np.ravel(distances), 0)
    # Each count includes the point itself, which is the formula's n + 1.
    counts = [
        KDTree(each).query_ball_point(each, strictly_inside, p=np.inf, return_length=True)
        for each in (x, y)
    ]
    return float(digamma(NEIGHBOURS) + digamma(len(x)) - digamma(counts).sum(axis=0).mean())
