"""One sentence for each table: what won here, set against what the paper reports."""

from orthosolver.config.schema import Params
from orthosolver.report.results import TITLES, Results
from orthosolver.report.tables import term_title
from orthosolver.support.layout import with_modes, without

PAPERS_BEST_K = 4


def best_model(results: Results) -> str:
    best = min(results.models, key=lambda name: results.models[name].rel_l2)
    finding = f"{TITLES[best]} has the lowest test error."
    if best == "orthosolver":
        return finding
    return f"{finding} The paper ranks OrthoSolver first; that does not hold in this run."


def best_mode_count(params: Params, results: Results) -> str:
    best = min(params.ablate.K, key=lambda K: results.ablations[with_modes(K)].rel_l2)
    return (
        f"K = {best} has the lowest test error of these. The paper's best is K = {PAPERS_BEST_K}."
    )


def unhelpful_terms(params: Params, results: Results) -> str:
    full = results.models["orthosolver"].rel_l2
    terms = [term for term in params.ablate.drop if results.ablations[without(term)].rel_l2 <= full]
    if not terms:
        return "Dropping any one of these terms raises the test error, as the paper reports."
    return (
        f"The test error is no higher without {', or without '.join(map(term_title, terms))}. "
        "The paper reports that every term helps; that does not hold in this run."
    )
