"""One update of an ensemble by some readings: the square-root Kalman filter of Whitaker and Hamill
(2002). Readings are in deviations of their noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor

Members = Float[Tensor, "member value"]
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Analysis:
    expected: Float[Tensor, "member reading"]  # what each member would have read
    readings: Float[Tensor, " reading"]
    taper: Float[Tensor, "reading reading"] | None  # of their covariance, by their distances

    @cached_property
    def innovation(self) -> Float[Tensor, " reading"]:
        return self.readings - self.expected.mean(dim=0)

    @cached_property
    def covariance(self) -> Float[Tensor, "reading reading"]:
        """Of what the members would read, without the noise."""
        product = self._anomalies.T @ self._anomalies
        return product if self.taper is None else product * self.taper

    @property
    def surprises(self) -> Float[Tensor, " reading"]:
        """Each innovation in its own deviations."""
        return self.innovation / (1 + self._anomalies.square().sum(dim=0)).sqrt()

    @property
    def misfit(self) -> float:
        """The mean square of the whitened innovations, which is 1 for a filter that is right."""
        variances, _, parts = self._spectrum
        return (parts.square() / (1 + variances)).mean().item()

    def towards_the_likeliest_spread(self) -> tuple[float, float]:
        """The slope of the innovations' likelihood in the logarithm of the members' variance, and
        Fisher's information on that."""
        variances, _, parts = self._spectrum
        shares = variances / (1 + variances)
        slope = (shares * (parts.square() / (1 + variances) - 1)).sum() / 2
        return slope.item(), shares.square().sum().item() / 2

    def log_likelihood(self, more: Float[Tensor, "reading reading"]) -> float:
        """If the members had `more` covariance."""
        whole = self.covariance + more + torch.eye(len(more)).to(more)
        root = torch.linalg.cholesky_ex(whole).L
        parts = torch.linalg.solve_triangular(root, self.innovation[:, None], upper=False)
        return float(
            (-parts.square().sum() / 2 - root.diagonal().log().sum()).nan_to_num(-math.inf)
        )

    def updated(
        self, members: Members, taper: Callable[[slice], Float[Tensor, "value reading"]] | None
    ) -> Members:
        """`taper` gives that of some of the values against the readings."""
        anomalies = ((members - members.mean(dim=0)) / math.sqrt(len(members) - 1)).nan_to_num()
        if taper is None:
            return members + (self._moves @ self._anomalies.T).to(members) @ anomalies
        size, changes = max(1, VALUES_AT_ONCE // len(self.readings)), []
        for first in range(0, members.shape[1], size):
            some = slice(first, first + size)
            changes.append(
                self._moves @ (anomalies[:, some].T.double() @ self._anomalies * taper(some)).T
            )
        return members + torch.cat(changes, dim=1).to(members)

    @cached_property
    def _anomalies(self) -> Float[Tensor, "member reading"]:
        return (self.expected - self.expected.mean(dim=0)) / math.sqrt(len(self.expected) - 1)

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor, Tensor]:
        """The covariance's eigenvalues and vectors, and the innovation along those."""
        variances, turn = torch.linalg.eigh(self.covariance)
        return variances.clamp_min(0), turn, turn.T @ self.innovation

    @cached_property
    def _moves(self) -> Float[Tensor, "member reading"]:
        """Each member changes by these times the covariance of the readings with its values."""
        variances, turn, parts = self._spectrum
        whole, own = 1 + variances, (self.expected - self.expected.mean(dim=0)) @ turn
        return (parts / whole - own / (whole + whole.sqrt())) @ turn.T


def gaspari_cohn(ratios: Tensor) -> Tensor:
    """Their correlation (1999, Eq. 4.10), which falls from 1 to 0 at twice its length."""
    r, far = ratios.clamp_max(1), ratios.clamp(1, 2)
    inner = 1 + r * r * (-5 / 3 + r * (5 / 8 + r * (1 / 2 - r / 4)))
    outer = (2 - far) ** 4 * (far * far + 2 * far - 0.5) / (12 * far)
    return inner.where(ratios < 1, outer)
