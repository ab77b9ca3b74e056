"""The code in the README and the manual runs.

Each page runs top to bottom in one process and an empty directory: its `python` blocks, and the lines of its
`console` and `sh` blocks that call `statgrav`. A block after the line `<!-- slow -->` is left out.
"""

import re
import textwrap
from pathlib import Path

import pytest

import statgrav

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- slow -->\s*)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def extract_program(page):
    """The Python program that does what the Markdown text `page` shows."""
    steps = []
    for slow, language, body in BLOCK.findall(page):
        code = textwrap.dedent(body)
        if language == "python" and not slow:
            steps.append(code)
        elif language in ("console", "sh") and not slow:
            # In a block with prompts, the other lines are output.
            prompt = r"\$ " if code.startswith("$ ") else ""
            commands = re.findall(rf"^{prompt}(statgrav .*)", code.replace("\\\n", ""), re.MULTILINE)
            steps += [f"__import__('subprocess').run({line!r}, shell=True, check=True)" for line in commands]
    return "\n".join(steps)


PROGRAMS = {
    path.name: code
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := extract_program(path.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", PROGRAMS)
def test_page_runs(page, tmp_path, run_python):
    run_python(PROGRAMS[page], tmp_path)


def test_blocks_are_taken_in_order(monkeypatch):
    page = """
        ```python
        steps.append("first")
        ```
        ```console
        $ statgrav fit a.csv \\
        --out b
        statgrav prints this
        ```
        <!-- slow -->
        ```python
        steps.append("slow")
        ```
        ```sh
        make test
        statgrav --help
        ```
    """
    steps = []
    monkeypatch.setattr("subprocess.run", lambda line, **_: steps.append(line))
    exec(extract_program(textwrap.dedent(page)), {"steps": steps})
    assert steps == ["first", "statgrav fit a.csv --out b", "statgrav --help"]


def test_citation_has_the_version():
    assert f"\nversion: {statgrav.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_links_resolve(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", path.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (path.parent / target).exists()]
