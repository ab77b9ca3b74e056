"""The layering of the package, and the documentation of its public names."""

import ast
import graphlib
import importlib.util
import inspect
import re
from pathlib import Path

import nbformat
import pytest

import statgrav as sg
from statgrav.analysis.field_statistics import Analysis
from statgrav.experiments.sweeps import Sweep

ROOT = Path(__file__).parents[1]
LAYERS = ["utils", "data", "bulk", "models", "training", "analysis", "experiments", "show", "cli"]
MAX_FUNCTION_LINES = 45
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(ROOT.glob("statgrav/*/[!_]*.py"))
}


def list_imports(module):
    """The modules that `module` imports, also inside functions and under TYPE_CHECKING."""
    imported = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), module.rpartition(".")[0]
            )
            imported |= {name if (name := f"{base}.{alias.name}") in TREES else base for alias in node.names}
    return imported


IMPORTS = {module: list_imports(module) for module in TREES}
GRAPH = {module: {name for name in names if name.startswith("statgrav")} for module, names in IMPORTS.items()}


def get_layer(module):
    return module.split(".")[1]


def test_imports_point_to_lower_layers():
    assert {get_layer(module) for module in GRAPH} == set(LAYERS)
    edges = [(module, imported) for module in GRAPH for imported in GRAPH[module]]
    assert ("statgrav.models.model", "statgrav.data.dataset") in edges
    assert not [edge for edge in edges if edge[1] not in TREES], "no module may import the root"
    assert not [(a, b) for a, b in edges if LAYERS.index(get_layer(a)) < LAYERS.index(get_layer(b))]
    assert not [(a, b) for a, b in edges if (get_layer(a), get_layer(b)) == ("bulk", "data")]


def test_there_is_no_import_cycle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(TREES)


@pytest.mark.parametrize(
    ("library", "layers"),
    [("statgrav.utils.backend", ["data"]), ("tensorflow", LAYERS[1:]), ("matplotlib", LAYERS[:-2])],
)
def test_a_library_stays_out_of_a_layer(library, layers):
    importers = [module for module, names in IMPORTS.items() if any(n.startswith(library) for n in names)]
    assert importers and not [module for module in importers if get_layer(module) in layers]


def test_function_bodies_are_short():
    lengths = {
        f"{module}.{node.name}": node.end_lineno - node.body[bool(ast.get_docstring(node))].lineno + 1
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and len(node.body) > 1
    }
    assert lengths and not {name: length for name, length in lengths.items() if length > MAX_FUNCTION_LINES}


def list_public_functions():
    """Each public function and method, by name."""
    for symbol in [*(getattr(sg, name) for name in sg.__all__), Analysis, Sweep]:
        members = vars(symbol) if inspect.isclass(symbol) else {symbol.__name__: symbol}
        for name, member in members.items():
            if inspect.isfunction(member) and not name.startswith("_"):
                yield member.__qualname__, member


PUBLIC_FUNCTIONS = dict(list_public_functions())


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_docstring_describes_parameters_and_result(name):
    function = PUBLIC_FUNCTIONS[name]
    docstring, signature = inspect.getdoc(function), inspect.signature(function)
    headers = re.findall(
        r"^([\w*][\w*, ]*?)(?: :.*)?$", docstring.partition("Parameters\n---")[2], re.MULTILINE
    )
    documented = set(re.findall(r"\w+", " ".join(headers)))
    assert not set(signature.parameters) - {"self"} - documented
    assert signature.return_annotation is None or "Returns\n---" in docstring


@pytest.mark.parametrize("name", sg.__all__)
def test_signature_is_available(name):
    assert inspect.signature(getattr(sg, name)).parameters


def test_reference_page_holds_every_public_name():
    cells = nbformat.read(ROOT / "nbs" / "reference.ipynb", 4).cells
    page = "\n".join(output.data["text/markdown"] for cell in cells for output in cell.get("outputs", []))
    assert not {*sg.__all__, *PUBLIC_FUNCTIONS} - set(re.findall(r"^#+ `(.*)`$", page, re.MULTILINE))


def test_type_checkers_see_every_public_name():
    tree = ast.parse((ROOT / "statgrav" / "__init__.py").read_text(encoding="utf-8"))
    guard = next(node for node in tree.body if isinstance(node, ast.If))
    assert sorted(alias.name for node in guard.body for alias in node.names) == sorted(sg.__all__)
