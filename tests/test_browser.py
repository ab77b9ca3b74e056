"""The explorers, the tour and a lesson in a real JupyterLab, driven through headless Chromium.

Each test leaves a screenshot, in `screenshots` under pytest's temporary directory (see `--basetemp`).
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT = 240  # seconds. Every wait is for a condition, so only a failure takes this long.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CELLS = {
    "imports": "import statgrav as sg\nfrom statgrav.show import explorers",
    "entropy": "explorers.entropy_explorer()",
    "metric": "from statgrav.show.metric_explorer import metric_explorer\nmetric_explorer()",
    "lattice": "explorers.lattice_explorer()",
    "correlator": "explorers.correlator_explorer()",
    "generator": "explorers.generator_explorer()",
    "training": "train = sg.majorana_chain(8).split()[0]\nexplorers.training_explorer(train)",
    "bulk": "explorers.bulk_explorer(sg.fit(train, 'scalar', steps=100, samples=128).model)",
}
NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = ["index.ipynb", "course/4_scalar_field.ipynb"]
RED_OUTPUT = (
    '[data-mime-type="application/vnd.jupyter.stderr"], .progress-bar-danger, .jp-OutputArea [role="alert"]'
)
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # keeps every cell in the page
}

expect.set_options(timeout=1000 * TIMEOUT)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address and token of a JupyterLab that has a scratch directory for its files and its settings."""
    home, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex(24)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS.values()])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    (home / "files").mkdir()
    nbformat.write(notebook, home / "files" / "explorers.ipynb")
    for name in NOTEBOOKS:
        notebook = nbformat.read(NBS / name, 4)
        for cell in notebook.cells:
            cell.get("outputs", []).clear()
        nbformat.write(notebook, home / "files" / Path(name).name)
    for plugin, values in SETTINGS.items():
        path = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    directory_variables = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    directory_variables += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = (
        os.environ | {name: str(home / name) for name in directory_variables} | {"JUPYTER_TOKEN": token}
    )
    log, deadline = home / "log.txt", time.monotonic() + TIMEOUT
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=home / "files", env=environment, stdout=out, stderr=out) as lab,
    ):
        try:
            while not (address := re.search(r"(http://127\.0\.0\.1:[1-9]\d*)/", log.read_text())):
                assert lab.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield address[1], token
        finally:
            lab.terminate()  # JupyterLab then ends its kernels


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.fail("chromium is not on PATH. On Debian: apt-get install chromium", pytrace=False)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=FLAGS) as instance,
    ):
        yield instance


def open_notebook(server, browser, name):
    """Open the notebook `name` in a new page and workspace, and wait for its kernel."""
    address, token = server
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(1000 * TIMEOUT)
    page.goto(f"{address}/lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={token}")
    # Cells that are run before the kernel connects are skipped.
    expect(page.get_by_role("button", name="Python 3 (ipykernel) | Idle")).to_be_visible()
    return page


def select_menu_item(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.get_by_role("menu").get_by_text(item, exact=True).click()


def run_all_cells(page, run_index=1):
    """Run the notebook for the `run_index`-th time, and assert that no output is red."""
    select_menu_item(page, "Run", "Run All Cells")
    cells = page.locator(".jp-CodeCell")
    finished = cells.last.get_by_text(f"[{run_index * cells.count()}]:").first
    expect(finished.or_(page.locator(RED_OUTPUT)).first).to_be_visible()
    assert not page.locator(RED_OUTPUT).all_inner_texts()


@pytest.fixture(scope="module")
def page(server, browser):
    """The notebook of explorers, with all its cells run."""
    page = open_notebook(server, browser, "explorers.ipynb")
    run_all_cells(page)
    return page


@pytest.fixture
def cell(page, request, tmp_path_factory):
    """The output of the explorer that the test is named after."""
    name = request.node.name.split("_")[1]
    output = page.locator(".jp-CodeCell").nth(list(CELLS).index(name)).locator(".widget-vbox").first
    yield output
    output.screenshot(path=tmp_path_factory.getbasetemp() / "screenshots" / f"{request.node.name}.png")


READ_CHANGED_PIXELS = """([image, old]) => {
    if (!image.complete || !image.naturalWidth) return false;
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
    canvas.getContext("2d").drawImage(image, 0, 0);
    const pixels = canvas.toDataURL();
    return pixels != old && pixels;
}"""


def assert_image_changes(cell, action):
    """Do `action`, and wait until the page shows other pixels."""
    image = cell.locator("img.widget-image")
    element = image.element_handle()
    before = cell.page.wait_for_function(READ_CHANGED_PIXELS, arg=[element, None], polling=200).json_value()
    action()
    cell.page.wait_for_function(READ_CHANGED_PIXELS, arg=[element, before], polling=200)
    expect(image).to_be_visible()


def drag_slider(cell, label, fraction):
    """Drag a slider's handle to this `fraction` of its track."""
    track = cell.locator(".widget-slider", has=cell.page.get_by_text(label, exact=True)).locator(
        ".noUi-target"
    )
    box = track.bounding_box()
    position = {"x": fraction * box["width"], "y": box["height"] / 2}
    track.locator(".noUi-handle").drag_to(track, target_position=position, force=True)


def find_button(cell, name):
    return cell.locator("button").filter(has_text=re.compile(rf"^\s*{name}\s*$"))


def test_the_server_asks_for_its_token(server, browser):
    address, token = server
    with browser.new_context() as anonymous_context:
        url = f"{address}/api/contents/explorers.ipynb"
        assert anonymous_context.request.get(url).status == 403
        assert anonymous_context.request.get(url, headers={"Authorization": f"token {token}"}).status == 200


@pytest.mark.parametrize("name", [Path(name).name for name in NOTEBOOKS])
def test_notebook_runs_twice_and_reopens_without_its_kernel(name, server, browser):
    page = open_notebook(server, browser, name)
    for run_index in 1, 2:
        run_all_cells(page, run_index)
    expect(page.locator(".jp-CodeCell").get_by_text("Note: the text says")).to_have_count(0)
    explorer_count = len(re.findall(r"^\w+_explorer\(", "\n".join(read_code_cells(page)), re.MULTILINE))
    assert explorer_count
    expect(page.locator("img.widget-image:visible")).to_have_count(explorer_count)
    expect(page.locator(".statgrav-snapshot:visible")).to_have_count(0)

    with page.expect_response(
        lambda response: response.request.method == "PUT" and "/contents/" in response.url
    ):
        select_menu_item(page, "File", "Save Notebook")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        select_menu_item(page, "Kernel", "Shut Down Kernel")
    page.close()

    page = open_notebook(server, browser, name)
    errors = page.get_by_text("Error displaying widget")
    expect(errors).to_have_count(explorer_count)
    expect(errors.filter(visible=True)).to_have_count(0)
    expect(page.locator(".statgrav-snapshot img:visible")).to_have_count(explorer_count)
    page.close()


def read_code_cells(page):
    return page.locator(".jp-CodeCell .cm-content").all_inner_texts()


def test_entropy(cell):
    assert_image_changes(cell, find_button(cell, "4").click)
    assert_image_changes(cell, lambda: drag_slider(cell, "charge c", 0.2))
    assert_image_changes(cell, lambda: drag_slider(cell, "sites L", 0.8))
    find_button(cell, "C").click()
    assert_image_changes(cell, find_button(cell, "20").click)


def test_metric(cell):
    assert_image_changes(cell, lambda: drag_slider(cell, "temperature", 0.5))


def test_lattice(cell):
    assert_image_changes(cell, lambda: drag_slider(cell, "rings", 0.8))
    expect(cell.get_by_text("radius 4")).to_be_visible()


def test_lattice_shows_an_error_in_place(cell):
    drag_slider(cell, "radius 0", 0.9)
    expect(cell.get_by_text("each ring must lie outside the one before")).to_be_visible()
    expect(cell.locator("img.widget-image")).to_be_hidden()
    drag_slider(cell, "radius 0", 0.03)
    expect(cell.locator("img.widget-image")).to_be_visible()
    expect(cell.get_by_text("each ring must lie outside the one before")).to_be_hidden()


def test_correlator(cell):
    assert_image_changes(cell, lambda: drag_slider(cell, "under cut", 0.6))


def test_generator(cell):
    assert_image_changes(cell, cell.get_by_label("reflect").check)
    assert_image_changes(cell, find_button(cell, "Draw another").click)


def test_training(cell):
    cell.get_by_label("bulk").select_option(label="scalar")
    cell.get_by_label("steps").select_option(label="10000")
    assert_image_changes(cell, find_button(cell, "Start").click)
    expect(cell.get_by_text(re.compile(r"Training: step \d"))).to_be_visible()
    assert_image_changes(cell, lambda: None)  # the curve grows by itself
    find_button(cell, "Stop").click()
    expect(cell.get_by_text(re.compile("Stopp(ing|ed)"))).to_be_visible()
    expect(cell.get_by_text(re.compile(r"Stopped at step \d"))).to_be_visible()
    expect(find_button(cell, "Start")).to_be_enabled()
    expect(cell.locator("img.widget-image")).to_be_visible()


def test_bulk(cell):
    assert_image_changes(cell, lambda: drag_slider(cell, "point", 0.6))
    assert_image_changes(cell, find_button(cell, "mode").click)
