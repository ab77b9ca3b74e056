"""The lessons as a student uses them: exercises answered, cells run twice and parameters changed.

`nbdev-test` runs each lesson as written, and checks its claims. Here the fits are cut to a few steps.
"""

import ast
import re
from pathlib import Path

import nbformat
import pytest

COURSE = Path(__file__).parents[1] / "nbs" / "course"
LESSONS = sorted(path.stem for path in COURSE.glob("*.ipynb"))
SOLUTION = re.compile(r"<details>\s*<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)
SHORTEN_FITS = """
import os, statgrav
os.environ.pop("STATGRAV_STRICT_LESSONS", None)

def fit_briefly(*args, **keywords):
    from statgrav.training.trainer import fit
    return fit(*args, **keywords | {"steps": min(keywords.get("steps", 2), 2), "samples": 16})

statgrav.fit = fit_briefly
"""
# By lesson number, for each exercise, the results of plausible wrong methods.
WRONG_ANSWERS = {
    "1": [
        ["1 / 4", "-np.log(0.625)"],
        ["3 * (half - quarter) / np.log(np.sqrt(2))"],
        ["-np.log(2)", "0", "1"],
    ],
    "2": [
        ["1 / 3", "3**-1 + 3**-3"],
        ["0.5", "partitions[0] / partitions.sum()"],
        ["np.mean(second_moment(states, [0, 2]) / second_moment(states))"],
    ],
    "3": [["np.log(3) / 2"], ["4.5", "3.4"], ["0.09 * delta**2"]],
    "5": [
        ["16", "15"],
        [
            "np.mean(g[0, 1] * g[2, 3] + g[0, 3] * g[1, 2])",
            "np.mean(g[0, 1] * g[2, 3] + g[0, 3] * g[1, 2] - g[0, 2] * g[1, 3])",
        ],
        ["np.diag(covariance).max() / np.trace(covariance)"],
    ],
    "6": [["0.693", "2"], ["8"]],
    "8": [["2 * (1 - differ) - 1"]],
    "4": [["6", "15.7"], ["2"], ["1", "3"]],
}
NESTED_BELL_PAIRS = 'np.einsum("ah,bg,cf,de", *[np.eye(2)] * 4).ravel()'
# By lesson number, the changes that its text invites.
CHANGES = {
    "1": {"sg.ising_chain(12)": "sg.ising_chain(12, field=2.0)"},
    "3": {"[5], 0.1": "[5], 0.5"},
    "6": {
        "field, temperatures = 10, 1.0": "field, temperatures = 10, 0.3",
        "ground_state(xxz_hamiltonian(8, coupling=[1.0, 0.7] * 4))": NESTED_BELL_PAIRS,
    },
    "8": {"settings=500": "settings=50"},
}


def build_exercise_cell(exercise, solution, wrong_answers):
    """Code that puts the `solution`, its rounded value and the `wrong_answers` to the check of `exercise`."""
    check = ast.unparse(ast.parse(exercise).body[-1])
    lines = [solution, f"assert (_verdict := {check}), _verdict"]
    lines += ['answer = float(f"{answer:.3g}")', f"assert (_verdict := {check}), _verdict"]
    for wrong in ["-answer", "1.2 * abs(answer)", *wrong_answers]:
        lines += [f"answer = {wrong}", f"assert not {check}, {wrong!r}"]
    return "\n".join(lines)


def build_student_cells(name):
    """The code cells of the lesson `name`, each twice, with its exercises answered and its changes made."""
    cells, number = nbformat.read(COURSE / f"{name}.ipynb", 4).cells, name[0]
    sources, wrong_answers = [SHORTEN_FITS], list(WRONG_ANSWERS.get(number, []))
    changes, exercise_count = CHANGES.get(number, {}), 0
    for cell, following in zip(cells, [*cells[1:], None], strict=True):
        if cell.cell_type != "code":
            continue
        assert not re.search(r"^\s*(assert|np\.testing)\b", cell.source, re.MULTILINE), "use verify_claim"
        changed = cell.source
        for old, new in changes.items():
            changed = changed.replace(old, new)
        sources += [cell.source, changed]
        if re.search(r"^check\(", cell.source, re.MULTILINE):
            solution = following and SOLUTION.search(following.source)
            assert solution, f"no solution follows this exercise:\n{cell.source}"
            sources.append(
                build_exercise_cell(cell.source, solution[1], wrong_answers.pop(0) if wrong_answers else [])
            )
            exercise_count += 1
    assert exercise_count and not wrong_answers
    assert all(any(new in source for source in sources) for new in changes.values())
    return sources


def run_cells(sources, directory, run_python):
    path = directory / "lesson.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)]), path)
    run_python(f"import nbdev.test; assert nbdev.test.test_nb({str(path)!r})[0]", directory)


@pytest.mark.parametrize("name", LESSONS)
def test_lesson_survives_a_student(name, tmp_path, run_python):
    assert name[0].isdigit()
    run_cells(build_student_cells(name), tmp_path, run_python)


def test_a_failing_cell_fails_the_run(tmp_path, run_python):
    with pytest.raises(pytest.fail.Exception, match="exit status is 1"):
        run_cells(["1 / 0"], tmp_path, run_python)
