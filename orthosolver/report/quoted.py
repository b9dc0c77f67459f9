"""Figures quoted from Tables 1, 2, 3 and 8 and Section 5 of the OrthoSolver paper. None is ours."""

CITATION = "OrthoSolver: A Neural Proper Orthogonal Decomposition Solver for PDEs (ICLR 2026)"
_BENCHMARKS = (
    "advection",
    "burgers",
    "ns1d",
    "diffusion_sorption",
    "reaction1d",
    "ns2d",
    "reaction2d",
)
_ERRORS = {
    "orthosolver": "0.0033 0.0150 0.0157 0.001372 0.0008 0.0055 0.0172",
    "fno": "0.0051 0.0166 0.0168 0.001446 0.0038 0.0168 0.0884",
    "ffno": "0.0038 0.0920 0.0399 0.001911 0.0429 0.0091 0.0584",
    "mwt": "0.5823 0.5403 0.1702 0.027137 0.0132 0.0861 0.6015",
    "gnot": "0.9999 0.9999 0.4801 0.163441 0.0830 0.9017 0.9961",
    "factformer": "0.0076 0.0849 0.0971 0.005038 0.0062 0.0305 0.1040",
    "erwin": "0.0054 0.0923 0.0507 0.001703 0.0046 0.0155 0.0189",
    "upt": "0.0085 0.2352 0.0861 0.002361 0.0053 0.0245 0.1573",
    "unet": "0.0247 0.0570 0.0936 0.001398 0.0016 0.0341 0.1261",
    "ufno": "0.0060 0.0192 0.0221 0.002224 0.0023 0.0130 0.0313",
    "uno": "0.0240 0.0932 0.3626 1.344320 0.9792 0.0449 0.1261",
    "lsm": "0.0271 0.4188 0.3025 0.001445 0.0011 0.0370 0.0817",
    "transolver": "0.0036 0.0973 0.0335 0.001380 0.0012 0.0282 0.1662",
    "transolver_plus": "0.0077 0.2892 0.1137 0.001678 0.0026 0.0197 0.1363",
    "without_mi": "0.0045 0.0216 0.0334 0.001530 0.0013 0.0109 0.0262",
    "without_reconstruction": "0.0046 0.0181 0.0229 0.001474 0.0011 0.0079 0.0233",
    "without_orthogonality": "0.0053 0.0186 0.0494 0.001413 0.0011 0.0159 0.0238",
    "K1": "0.0117 0.0638 0.0932 0.003000 0.0040 0.0335 0.0237",
    "K2": "0.0065 0.0321 0.0319 0.001608 0.0022 0.0087 0.0241",
    "K3": "0.0037 0.0178 0.0208 0.001527 0.0018 0.0076 0.0247",
    "K5": "0.0046 0.0162 0.0269 0.001398 0.0009 0.0069 0.0229",
    "K6": "0.0050 0.0235 0.0305 0.001504 0.0012 0.0170 0.0197",
}
_ERRORS["K4"] = _ERRORS["orthosolver"]
_CORRELATIONS = {
    "orthosolver": "0.0702 0.0626 0.0894 0.0437 0.0738 0.0533 0.0480",
    "without_orthogonality": "0.6487 0.8071 0.7962 0.7731 0.8760 0.7598 0.8217",
    # Its 0.7470 for "NS" is left out, since it does not say which of the two.
    "transolver": "0.3796 0.8104 - 0.4729 - - -",
}
QUOTED_PARAMETERS = {
    "orthosolver": 1_113_748,
    "fno": 4_753_412,
    "ffno": 1_591_044,
    "mwt": 27_437,
    "gnot": 1_236_572,
    "factformer": 451_972,
    "unet": 17_320_388,
    "ufno": 39_394_188,
    "uno": 50_798_104,
    "lsm": 19_201_348,
    "transolver": 779_204,
}


def in_paper(dataset: str) -> bool:
    return dataset in _BENCHMARKS


def quoted_error(dataset: str, run: str) -> str | None:
    return _printed(_ERRORS.get(run), dataset)


def quoted_correlation(dataset: str, run: str) -> str | None:
    return _printed(_CORRELATIONS.get(run), dataset)


def _printed(row: str | None, dataset: str) -> str | None:
    """The figure as the paper prints it, if the paper has one."""
    if row is None or not in_paper(dataset):
        return None
    figure = row.split()[_BENCHMARKS.index(dataset)]
    return None if figure == "-" else figure
