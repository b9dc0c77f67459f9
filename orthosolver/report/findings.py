"""One sentence for each table: what won here, set against what the paper reports."""

from orthosolver.config.architectures import title
from orthosolver.config.schema import Params
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results
from orthosolver.report.tables import term_title
from orthosolver.support.layout import with_modes, without

PAPERS_BEST_K = 4
_DOES_NOT_HOLD = "that does not hold in this run."


def best_model(results: Results) -> str:
    best = min(results.models, key=lambda name: results.models[name].rel_l2)
    finding = f"{title(best)} has the lowest test error."
    if best == "orthosolver":
        return finding
    return _beside(results, finding, f"The paper ranks OrthoSolver first; {_DOES_NOT_HOLD}")


def best_mode_count(params: Params, results: Results) -> str:
    best = min(params.ablate.K, key=lambda K: results.ablations[with_modes(K)].rel_l2)
    finding = f"K = {best} has the lowest test error of these."
    return _beside(results, finding, f"The paper's best is K = {PAPERS_BEST_K}.")


def unhelpful_terms(params: Params, results: Results) -> str:
    full = results.models["orthosolver"].rel_l2
    terms = [term for term in params.ablate.drop if results.ablations[without(term)].rel_l2 <= full]
    if not terms:
        finding = "Dropping any one of these terms raises the test error."
        return _beside(results, finding, "The paper reports the same.")
    finding = f"The test error is no higher without {', or without '.join(map(term_title, terms))}."
    return _beside(results, finding, f"The paper reports that every term helps; {_DOES_NOT_HOLD}")


def _beside(results: Results, finding: str, claim: str) -> str:
    """The paper claims nothing about a user's own data."""
    return f"{finding} {claim}" if in_paper(results.dataset) else finding
