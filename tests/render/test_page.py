"""The page of `layoutc show --html`, and the notebook's displays, in a real browser."""

import os
import shutil
from dataclasses import replace

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder

import layoutc
from layoutc.layouts import identity
from layoutc.render.page import Page
from layoutc.render.picture import Picture

NVMMA = "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"
PLAIN = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], "
    "order = [1, 0]}>"
)
MARKUP = "</script><img id=injected src=x><!--"
FLAGS = (
    "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync "
    "--window-size=1400,1000"
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    if not (chromium and driver):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def visit(browser, tmp_path):
    def load(html):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        move_pointer(browser, 0, 0)
        browser.get(path.as_uri())
        return Visit(browser)

    yield load
    assert browser.get_log("browser") == []


def move_pointer(browser, x, y):
    actions = ActionBuilder(browser, duration=0)
    actions.pointer_action.move_to_location(int(x), int(y))
    actions.perform()


class Visit:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.all(selector)[0].text

    @property
    def size(self):
        return int(self.all("#zoom")[0].get_property("value"))

    def point(self, grid, row, column):
        corner = self.all("canvas")[grid].rect
        x, y = corner["x"] + (column + 0.5) * self.size, corner["y"] + (row + 0.5) * self.size
        move_pointer(self.browser, x, y)

    def marks(self, grid):
        marks = self.all(".sheet")[grid].find_elements("css selector", ".mark")
        corners = ((m.get_property("offsetTop"), m.get_property("offsetLeft")) for m in marks)
        return [(top // self.size, left // self.size) for top, left in corners]

    def colour(self, grid, row, column):
        script = """const [canvas, x, y] = arguments, pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(canvas, -x, -y);
            return [...pen.getImageData(0, 0, 1, 1).data];"""
        place = column * self.size + 1, row * self.size + 1
        return tuple(self.browser.execute_script(script, self.all("canvas")[grid], *place))


def test_hovering_links_an_element_and_its_place_in_both_layouts(visit):
    page = visit(layoutc.show(NVMMA, (16, 64), PLAIN).html)
    page.point(0, 3, 10)
    assert page.text("#readout").splitlines() == [
        "element (3, 10)",
        f"first:  offset {3 * 64 + (10 ^ 24)}, bank 9",
        f"second: offset {3 * 64 + 10}, bank 5",
    ]
    assert [page.marks(grid) for grid in range(4)] == [[(3, 10)], [(3, 18)], [(3, 10)], [(3, 10)]]
    page.point(1, 5, 0)
    assert page.marks(0) == [(5, 40)]


def test_two_layouts_stand_side_by_side_with_the_witness_marked(visit):
    page = visit(layoutc.show(NVMMA, (16, 64), PLAIN).html)
    first, _, second, _ = (canvas.rect for canvas in page.all("canvas"))
    assert first["y"] == second["y"]
    assert first["x"] + first["width"] < second["x"]
    assert page.text("#verdict").startswith("not equivalent: element (1, 0)")
    assert page.marks(0) == [(1, 0)]
    assert page.colour(0, 1, 8) == page.colour(0, 0, 0) != page.colour(0, 1, 0)
    page.all("#dim")[0].click()
    assert page.colour(0, 0, 0)[3] < page.colour(0, 1, 0)[3]


def test_every_copy_of_an_element_is_marked(visit):
    page = visit(layoutc.show(BLOCKED, (8, 16)).html)
    page.point(0, 2, 7)
    assert "register 3, lane 9, warp 0 (first of 2 places)" in page.text("#readout")
    assert page.marks(1) == [(9, 3), (41, 3)]


@pytest.mark.parametrize(
    ("encoding", "shape", "place"),
    [
        ("#ttg.padded_shared<[8:+2] {order = [1, 0], shape = [4, 8]}>", (4, 8), "offset 31"),
        (
            "#ttng.tensor_memory_encoding<blockM = 128, blockN = 8, colStride = 2>",
            (128, 8),
            "col 2",
        ),
        (PLAIN.replace("}", ", CGALayout = [[1, 0]]}"), (4, 8), "offset 9, block 1"),
    ],
)
def test_each_kind_of_storage_is_drawn(visit, encoding, shape, place):
    page = visit(layoutc.show(encoding, shape).html)
    page.point(0, 3, 1)
    assert place in page.text("#readout")


def test_text_stays_text(visit):
    class Titled(Picture):
        title = MARKUP

    page = visit(Page([Titled(layoutc.layout(PLAIN, (4, 4)))]).html)
    assert (page.text("h2"), page.all("#injected")) == (MARKUP, [])
    page = visit(replace(identity(4, "x", "dim0"), inputs=(MARKUP,))._repr_html_())
    assert MARKUP in page.text("pre")
    assert page.all("#injected") == []


def test_a_notebook_shows_a_layout_as_a_table_and_a_page_in_a_frame(visit):
    page = visit(layoutc.layout(NVMMA, (8, 64))._repr_html_())
    assert page.all("tr:nth-child(2) td")[0].text == "72"
    page = visit(layoutc.show(NVMMA, (8, 64))._repr_html_())
    page.browser.switch_to.frame(page.all("iframe")[0])
    assert len(page.all("canvas")) == 2


def test_two_register_layouts_come_with_the_conversion_and_the_best_buffer(visit):
    reader = BLOCKED.replace("[8, 4]", "[32, 1]")
    page = visit(layoutc.show(BLOCKED, (64, 16), reader, element_bits=32).html)
    assert str(layoutc.conversion_cost(BLOCKED, reader, (64, 16), 32)) in page.text("#costs")
    assert str(layoutc.best_swizzle(BLOCKED, reader, (64, 16), 32)) in page.text("#costs")


def test_each_of_64_lanes_or_banks_has_its_own_colour(visit):
    waves = BLOCKED.replace("[8, 4]", "[16, 4]")
    page = visit(layoutc.show(waves, (16, 64), PLAIN, element_bits=32, target="gfx950").html)
    assert len(page.all(".key span")) == 2 * 64
    assert page.colour(0, 0, 0) != page.colour(0, 8, 0)
    assert page.colour(2, 1, 0) == page.colour(2, 0, 0) != page.colour(2, 0, 32)
    page.point(2, 0, 40)
    assert "bank 40" in page.text("#readout")
