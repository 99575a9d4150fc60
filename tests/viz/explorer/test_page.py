"""The explorer in Chromium."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import viz
from factorgraph.viz.explorer import document
from support import DATA, needs_data, needs_program
from support.pictures import MARKUP, ODD_NAMES, graph_on
from support.scenes import overlapping, window

pytestmark = [pytest.mark.heavy, needs_program("chromium")]

SHARES = """(states) => states.map((state) => {
  const width = (part) => state.querySelector(part).width.baseVal.value;
  return width(".bar") / width(".track");
})"""
BOXES = """(texts) => texts.map((text) => {
  const box = text.getBoundingClientRect();
  return [box.left, box.top + 0.15 * box.height, box.right, box.bottom - 0.15 * box.height];
})"""


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens an address. The page must then raise no error, and ask for nothing else."""
    pages, faults = [], []

    def open_(url, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 750}, **options)
        page.set_default_timeout(180_000)  # with no built kernels, a first click compiles them
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.dismiss()))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return User(page).waited()

    yield open_
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def explore(visit, serve):
    return lambda explorer, **options: visit(serve(explorer).url, **options)


class User:
    def __init__(self, page):
        self.page = page

    def waited(self):
        self.page.locator('.explorer[aria-busy="false"]').wait_for()
        return self

    def variable(self, name):
        return self.page.locator(f'[data-name="{name}"]')

    def click(self, name, text):
        self.variable(name).get_by_text(text, exact=True).first.click()
        self.waited()

    def press(self, title):
        self.page.get_by_role("button", name=title, exact=True).click()
        self.waited()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.waited()

    def reads(self, selector):
        return self.page.locator(selector).inner_text()

    def rows(self):
        return [row.split("\t") for row in self.page.locator("aside tr:visible").all_inner_texts()]

    def marked(self, mark):
        return self.page.locator(f".variable.{mark}").evaluate_all(
            "all => all.map(v => v.dataset.name)"
        )

    def saves(self, title):
        self.page.get_by_text("Save", exact=True).click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=title).click()
        return download.value

    def assert_shows(self, posterior):
        expected = np.concatenate([np.asarray(table) for table in posterior.marginals().values()])
        np.testing.assert_allclose(
            self.page.locator(".state").evaluate_all(SHARES), expected, atol=1e-3
        )
        log_z = re.match(r"log Z = (\S+)", self.reads(".log-z").replace("\N{MINUS SIGN}", "-"))
        assert float(log_z[1]) == pytest.approx(posterior.log_z(), abs=1e-6)


@pytest.mark.parametrize("view", ["Network", "Factors"])
def test_a_click_observes_and_another_retracts(explore, lawn, view):
    user = explore(explorer := viz.explore(lawn))
    user.press(view)
    assert user.page.locator(".factor").count() == 4 * (view == "Factors")
    user.click("wet", "yes")
    user.assert_shows(fg.infer(lawn, {"wet": "yes"}))
    assert (explorer.evidence, user.marked("observed")) == ({"wet": "yes"}, ["wet"])
    assert user.page.locator(".state.best .label").all_text_contents() == ["no", "yes", "yes", "no"]
    user.click("wet", "no")
    assert user.variable("slip").locator(".value").all_text_contents() == [">.99", ".00030"]
    user.click("wet", "no")
    user.assert_shows(fg.infer(lawn))
    assert f"change +{-np.log(0.48):.6f}" in user.reads(".log-z")
    user.page.get_by_label("Mark the MAP").uncheck()
    assert user.waited().page.locator(".state.best").count() == 0


def test_quick_clicks_are_taken_in_order(explore, lawn):
    user = explore(explorer := viz.explore(lawn))
    user.variable("rain").get_by_text("yes").click(click_count=3)
    user.click("slip", "yes")
    assert explorer.evidence == {"rain": "yes", "slip": "yes"}
    user.press("Retract rain = yes")
    user.assert_shows(fg.infer(lawn, {"slip": "yes"}))


def test_impossible_evidence_is_named_and_the_bars_stay(explore, lawn):
    user = explore(viz.explore(lawn, {"rain": "yes", "slip": "no"}))
    user.click("wet", "no")
    assert "rules out rain = yes, wet = no" in user.reads(".alert")
    assert user.marked("conflict") == ["rain", "wet"]
    user.assert_shows(fg.infer(lawn, {"rain": "yes", "slip": "no"}))
    user.press("Retract all")
    assert (user.reads(".alert"), user.marked("conflict"), user.marked("observed")) == ("", [], [])


def test_a_table_has_each_cell_under_its_states(explore):
    graph = fg.FactorGraph()
    for name, states in {"a": ["p", "q"], "b": ["r", "s", "t"], "c": ["u", "v"]}.items():
        graph.add_variable(name, states)
    graph.add_factor(["b", "a", "c"], np.arange(12).reshape(3, 2, 2))
    user = explore(viz.explore(graph))
    user.page.locator(".factor").click()
    head, *rows = user.waited().rows()
    assert head == ["b", "a", "u", "v"]
    assert [rows[0], rows[3], rows[4]] == [
        ["r", "p", "0", "1"],
        ["s", "q", "6", "7"],
        ["t", "p", "8", "9"],
    ]
    user.page.get_by_label("Show logs").check()
    assert user.rows()[1] == ["r", "p", "\N{MINUS SIGN}∞", "0"]


def test_a_drag_pans_and_observes_nothing_and_the_wheel_zooms(explore, lawn):
    user = explore(explorer := viz.explore(lawn))
    mouse, box = user.page.mouse, user.variable("wet").bounding_box
    start = box()
    user.variable("wet").get_by_text("yes").hover()
    mouse.down()
    mouse.move(100, 400, steps=4)
    mouse.up()
    assert box()["x"] < start["x"] - 100
    user.waited()
    assert explorer.evidence == {}
    user.page.locator(".diagram").dispatch_event("wheel", {"deltaY": -200})
    assert box()["width"] > 1.3 * start["width"]
    user.press("Fit")
    assert box()["width"] == pytest.approx(start["width"], abs=3)


def test_the_keyboard_alone_finds_and_observes(explore, lawn):
    user = explore(explorer := viz.explore(lawn))
    user.keys("/", "S", "p", "Enter", "ArrowDown", "Enter")
    assert explorer.evidence == {"sprinkler": "yes"}
    assert user.reads(".spoken").startswith("sprinkler: yes")
    user.keys("ArrowLeft", " ")
    assert explorer.evidence == {"sprinkler": "yes", "rain": "no"}
    user.keys(*["Tab"] * 6, "Enter")  # past the three panes and the two states
    assert user.reads("h2") == "P(rain)"
    user.keys("/", "z")
    assert user.reads("#matches") == "No variable has that name"


def test_messages_are_stepped_through_and_follow_the_evidence(explore):
    graph = graph_on(["ab", "bc", "cd"], unary=True)
    user = explore(viz.explore(graph))
    user.press("Messages")
    user.press("Next")
    step = fg.infer(graph, engine="chain").trace()[1]
    assert (user.marked("source"), user.marked("destination")) == ([*step.source], [*step.target])
    shown = user.page.locator(".message > * > :last-child").all_inner_texts()
    np.testing.assert_allclose(np.array(shown, float), step.table, rtol=1e-3)
    assert user.reads("h2:visible") == "Message 2 of 6"
    user.click("d", "0")
    assert user.reads("h2:visible") == "Message 2 of 4"


def test_engines_are_compared_until_the_evidence_changes(explore, lawn):
    user = explore(viz.explore(lawn, {"wet": "yes"}))
    user.press("Engines")
    user.press("Compare the engines on this evidence")
    assert {"hugin", "enumerate", "loopy"} < {row[0] for row in user.rows()}
    assert "exact runs agree" in user.reads("aside")
    user.click("wet", "no")
    assert not user.rows()


def test_a_window_chain_shows_its_offsets_and_guards(explore):
    user = explore(viz.explore(window(4, split=True)))
    user.page.locator(".factor:has(.dashed)").first.click()
    terms = [row[:2] for row in user.waited().rows()[1:]]
    assert terms == [["offset -1", "dropped"], ["offset 0", "x1"], ["offset +1", "x2"], ["sum", ""]]


def test_any_of_many_states_can_be_observed(explore):
    user = explore(explorer := viz.explore(graph_on(["ab"], states=40)))
    user.click("a", "17 more")
    user.page.locator("aside .states button").nth(33).click()
    user.waited()
    assert explorer.evidence == {"a": 33}
    assert user.variable("a").locator(".best text").all_text_contents() == ["33", "1"]


def test_a_second_click_on_one_of_many_states_retracts_it(explore):
    graph = graph_on([], "a", states=40)
    graph.add_factor(["a"], np.arange(40))
    user = explore(explorer := viz.explore(graph, labels={"a": "first"}))
    user.keys("/", "f", "i", "Enter", "ArrowDown", "Enter")
    assert explorer.evidence == {"a": 18}
    user.keys("Enter")
    assert explorer.evidence == {}


def test_a_wide_table_shows_its_numbers(explore):
    user = explore(viz.explore(graph_on([[f"a long name {i}" for i in range(5)]])))
    user.page.locator(".factor").click()
    cell = user.waited().page.locator("td").nth(1).bounding_box()
    assert cell["x"] + cell["width"] <= 1200


def test_what_is_saved_can_be_read_back(explore, lawn):
    user = explore(viz.explore(lawn))
    user.click("slip", "yes")
    assert fg.read_evidence(user.saves("The evidence").path(), lawn) == {"slip": "yes"}
    svg = ElementTree.parse(user.saves("as SVG").path()).getroot()
    assert {"sprinkler", "yes", ".38"} < {text.text for text in svg.iterfind(".//{*}text")}
    assert "var(" not in ElementTree.tostring(svg, "unicode")
    assert "observed] (slip)" in user.saves("as TikZ").path().read_text()
    assert user.saves("as HTML").suggested_filename == "model.html"


def test_a_saved_page_needs_nothing_and_says_what_it_cannot_do(visit, lawn, tmp_path):
    viz.explore(lawn, {"slip": "yes"}).save(tmp_path / "lawn.html")
    user = visit((tmp_path / "lawn.html").as_uri(), offline=True)
    assert "New evidence needs the live explorer" in user.reads(".notes")
    user.click("rain", "yes")
    assert "New evidence needs the live explorer" in user.reads(".alert")
    user.press("Factors")
    user.assert_shows(fg.infer(lawn, {"slip": "yes"}))
    user.press("P(sprinkler | rain)")
    assert user.rows()[2] == ["yes", "0.99", "0.01"]
    width = user.variable("wet").bounding_box()["width"]
    user.press("Zoom in")
    assert user.variable("wet").bounding_box()["width"] == pytest.approx(1.3 * width, rel=0.01)


def test_names_stay_text(visit, tmp_path):
    names = [*ODD_NAMES[:6], *MARKUP]
    graph = graph_on([[name] for name in names], states=["</script>", "<b>"])
    graph.add_factor(names[-2:], np.ones((2, 2)), name="</title><i>")
    viz.explore(graph, {names[-2]: "<b>"}).save(tmp_path / "odd.html")
    user = visit((tmp_path / "odd.html").as_uri())
    drawn = user.page.locator(".variable .name").all_text_contents()
    assert [text.replace(" ", "") for text in drawn] == [name.replace(" ", "") for name in names]
    user.page.locator(".factor").last.click()
    assert user.waited().rows()[0] == [names[-2], "</script>", "<b>"]
    assert user.page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 23, 27)")]
)
def test_the_theme_follows_the_system_and_can_be_switched(explore, lawn, scheme, paper):
    user = explore(viz.explore(lawn), color_scheme=scheme)
    fill = "shape => getComputedStyle(shape).fill"
    assert user.page.locator(".shape").first.evaluate(fill) == paper
    user.press("Light or dark")
    assert user.page.locator(".shape").first.evaluate(fill) != paper


def test_a_narrow_window_has_everything_within_its_width(explore, lawn):
    user = explore(viz.explore(lawn), width=340)
    user.click("wet", "yes")
    user.page.get_by_text("Save", exact=True).click()
    boxes = np.array(
        user.page.locator("button:visible, input:visible, .variable").evaluate_all(BOXES)
    )
    assert 0 <= boxes[:, 0].min() < boxes[:, 2].max() <= 340


def test_a_server_that_has_gone_is_reported(visit, serve, lawn):
    server = serve(viz.explore(lawn))
    user = visit(server.url)
    server.shutdown()
    server.server_close()
    user.click("wet", "yes")
    assert "Python does not answer" in user.reads(".alert")


def test_the_notebooks_module_talks_through_a_widgets_model(browser, lawn):
    explorer, page = viz.explore(lawn), browser.new_page()
    page.set_default_timeout(180_000)
    page.expose_function("python", explorer._session.reply)
    page.evaluate(
        """async (source) => {
          const module = await import(`data:text/javascript,${encodeURIComponent(source)}`);
          const listeners = [];
          const send = async ({ id, request }) => {
            const reply = await python(request);
            for (const listener of listeners) listener({ id, reply });
          };
          const model = { send, on: (_, listener) => listeners.push(listener) };
          module.default.render({ model, el: document.body });
        }""",
        document.module(),
    )
    User(page).waited().click("wet", "yes")
    User(page).assert_shows(fg.infer(lawn, {"wet": "yes"}))
    page.close()


@needs_data
@pytest.mark.parametrize("view", ["network", "factors"])
def test_no_text_overlaps_on_alarm(explore, view):
    user = explore(
        viz.explore(fg.read(DATA / "bnlearn" / "alarm.bif.gz"), {"BP": "LOW"}, view=view)
    )
    user.keys("/", "B", "P", "Enter")
    boxes = user.page.locator(".diagram :is(text, .track)").evaluate_all(BOXES)
    assert len(boxes) == 37 + 3 * 105
    assert not overlapping(boxes).size


@needs_data
def test_munin2_is_searched_and_clicked(explore):
    graph = fg.read(DATA / "bnlearn" / "munin2.bif.gz")
    user = explore(viz.explore(graph))
    user.page.get_by_role("combobox").fill("r_apb_force")
    user.page.get_by_role("option", name="R_APB_FORCE").click()
    user.click("R_APB_FORCE", "3")
    user.assert_shows(fg.infer(graph, {"R_APB_FORCE": "3"}))
