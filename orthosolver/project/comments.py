"""Keep the comments of params.yaml where `dvc exp run -S` can write them.

DVC writes every list with an item on each line, and a comment on the list then stands between the
key and the items. If a later experiment empties that list, ruamel.yaml joins the lines that follow.
"""

import re
from pathlib import Path

import yaml

from orthosolver.support.files import write_text

_BETWEEN = re.compile(
    r"^(?P<indent> *)(?P<key>[^\s#-][^#\n]*:)(?P<comments>(?: +#.*| *)\n(?: *(?:#.*)?\n)*)(?= *- )",
    re.MULTILINE,
)


def lift_comments(path: Path) -> None:
    """To the lines above their list's key. The check does so after each rewrite by DVC."""

    def lifted(found: re.Match[str]) -> str:
        lines = [*re.findall("#.*", found["comments"]), found["key"]]
        return "".join(f"{found['indent']}{line}\n" for line in lines)

    before = path.read_text(encoding="utf-8")
    after = _BETWEEN.sub(lifted, before)
    if after != before and yaml.safe_load(after) == yaml.safe_load(before):
        write_text(path.resolve(), after)
