"""The explorer in Chromium."""

from xml.etree import ElementTree

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support import DATA, needs_data, needs_program
from support.pictures import MARKUP, ODD_NAMES, graph_on
from support.scenes import overlapping, window

pytestmark = [pytest.mark.heavy, needs_program("chromium")]

WORDS = [f"w{i}" for i in range(40)]
BOXES = """(texts) => texts.map((text) => {
  const box = text.getBoundingClientRect();
  return [box.left, box.top + 0.15 * box.height, box.right, box.bottom - 0.15 * box.height];
})"""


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
    user.keys(*["Tab"] * 7, "Enter")  # past the pane's four buttons and the two states
    assert user.reads("h2") == "P(rain)"
    user.keys("/", "z")
    assert user.reads("#matches") == "No variable has that name"


def test_messages_are_stepped_through_and_follow_the_evidence(explore):
    graph = graph_on(["ab", "bc", "cd"], unary=True)
    user = explore(viz.explore(graph))
    for title in ("Messages", "Next", "Next"):
        user.press(title)
    step = fg.infer(graph, engine="chain").trace()[1]
    assert (user.marked("source"), user.marked("destination")) == ([*step.source], [*step.target])
    np.testing.assert_allclose(
        [float(row[-1]) for row in user.rows()[-3:-1]], step.table, rtol=1e-3
    )
    assert user.reads(".stepper > .hint") == "Step 3 of 12"
    user.click("d", "0")
    assert user.reads(".stepper > .hint") == "Step 3 of 9"
    user.page.locator(".terms button", has_text="m1").click()
    assert user.waited().reads("h2:visible").startswith("Message m1")


def test_a_marginal_can_be_followed_back_from_its_variable(explore, lawn):
    user = explore(viz.explore(lawn, {"wet": "yes"}))
    user.click("rain", "rain")
    user.press("How it is worked out")
    assert user.reads("h2:visible") == "The marginal of rain"
    assert user.rows()[-3:] == [
        ["no", "0.8", "0.2857", "0.2286", "0.6154"],
        ["yes", "0.2", "0.7143", "0.1429", "0.3846"],
        ["total", "", "", "0.3714", "1"],
    ]


def test_engines_that_do_not_fit_are_greyed_with_their_reasons(explore, lawn):
    user = explore(viz.explore(lawn))
    user.press("Messages")
    user.page.get_by_text("Engine: shafer-shenoy").click()
    greyed = user.page.locator(".lesson .menu button:disabled").all_inner_texts()
    assert [text.split()[0] for text in greyed] == ["chain", "tree"]
    assert all("'wet'" in text and "auto" not in text for text in greyed)
    user.press("elimination")
    user.page.get_by_role("slider").fill("4")
    assert user.waited().rows()[-1] == ["1"]  # The last number is Z.


def test_a_program_has_histograms_with_means_and_a_click_observes_a_bin(explore):
    m = models.Program()
    total = m.sum([m.draw(range(1, 7)) for _ in range(10)], name="total")
    user = explore(explorer := viz.explore(m))
    user.find("total")
    assert user.variable("total").locator(".mean").text_content() == "mean 35"
    assert user.reads(".summary") == "Mean 35, standard deviation 5.4"
    user.click("total", "40\N{EN DASH}44")
    assert explorer.evidence == {"total": {40, 41, 42, 43, 44}}
    m.observe((total >= 40) & (total <= 44))
    mean = m.distribution(total).expectation()
    assert user.variable("total").locator(".mean").text_content() == f"mean {mean:.2f}"


def test_a_value_that_may_be_undefined_has_a_bar_for_that_and_no_false_mean(explore):
    m = models.Program()
    x = m.draw(range(3), name="x")
    m.observe(x != 0)
    (12 // x).named("q")
    user = explore(viz.explore(m))
    user.press("Retract x != 0 is True")
    texts = user.variable("q").locator(".label, .value, .mean").all_text_contents()
    assert texts == ["6", ".33", "12", ".33", "(undefined)", ".33", "mean 9 if defined"]
    user.click("x", "0")
    assert user.variable("q").locator(".mean").text_content() == "mean undefined"


def test_an_empty_sudoku_opens_and_takes_clues(explore):
    board = graph_on([], [(r, c) for r in range(9) for c in range(9)], states=list("123456789"))
    for group in (lambda r, c: r, lambda r, c: c, lambda r, c: r // 3 * 3 + c // 3):
        for i in range(9):
            fg.constraints.all_different(board, [x for x in board.variables if group(*x) == i])
    user = explore(explorer := viz.explore(board, work_limit=1e8))
    assert user.reads(".notes summary").startswith("81 of 81 marginals are out of reach")
    for c in range(8):
        user.find(f"0,{c}")
        user.click(f"0,{c}", str(c + 1))
    assert len(explorer.evidence) == 8
    assert user.variable("0,8").locator(".value").all_text_contents() == [*"000000001"]
    assert user.variable("1,0").locator(".value").all_text_contents() == ["?"] * 9
    assert (len(user.marked("unknown")), user.reads(".log-z b")) == (72, "log Z is out of reach")
    user.find("1,0")
    user.click("1,0", "1")
    assert user.marked("conflict") == ["0,0", "1,0"]


def test_numbers_at_the_extremes_read_as_what_they_are(explore):
    graph = graph_on([], "ab")
    graph.add_log_factor(["a"], [1372, -1372])
    graph.add_factor(["b"], [999, 1])
    user = explore(viz.explore(graph))
    user.page.locator(".factor").first.click()
    user.waited().page.get_by_label("Show logs").uncheck()
    assert user.rows()[1] == ["7.113e+595", "1.406e-596"]
    user.click("b", "1")
    assert user.page.locator(".states .hint").all_inner_texts() == ["\N{MINUS SIGN}1", "+1"]
    assert user.page.locator(".spoken").text_content() == "b: 1 1"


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
    user = explore(explorer := viz.explore(graph_on(["ab"], states=WORDS)))
    user.click("a", "17 more")
    user.page.locator("aside .states button").nth(33).click()
    user.waited()
    assert explorer.evidence == {"a": "w33"}
    assert user.variable("a").locator(".best text").all_text_contents() == ["w33", "1"]


def test_a_second_click_on_one_of_many_states_retracts_it(explore):
    graph = graph_on([], "a", states=WORDS)
    graph.add_factor(["a"], np.arange(40))
    user = explore(explorer := viz.explore(graph, labels={"a": "first"}))
    user.keys("/", "f", "i", "Enter", "ArrowDown", "Enter")
    assert explorer.evidence == {"a": "w18"}
    user.keys("Enter")
    assert explorer.evidence == {}


@pytest.mark.parametrize("width", [400, 1280])
def test_a_wide_table_shows_its_numbers_and_keeps_its_headings(explore, width):
    graph = graph_on([], [f"a long name {i}" for i in range(5)])
    graph.add_variable("last", WORDS)
    graph.add_factor(list(graph.variables), np.ones((2,) * 5 + (40,)))
    user = explore(viz.explore(graph), width=width)
    user.page.locator(".factor").dispatch_event("click")
    cell = user.waited().page.locator("td").nth(1).bounding_box()
    assert cell["x"] + cell["width"] <= width
    heading = user.page.locator("tbody .key").first
    left = heading.bounding_box()["x"]
    user.page.locator(".grid").evaluate("grid => grid.scrollLeft = 300")
    assert user.page.locator("td").nth(1).bounding_box()["x"] == pytest.approx(cell["x"] - 300)
    assert heading.bounding_box()["x"] == left


def test_what_is_saved_can_be_read_back(explore, lawn):
    explorer = viz.explore(lawn)
    explorer._session.title = "my.model.v2.bif.gz"
    user = explore(explorer)
    user.click("slip", "yes")
    assert fg.read_evidence(user.saves("The evidence").path(), lawn) == {"slip": "yes"}
    svg = ElementTree.parse(user.saves("as SVG").path()).getroot()
    assert {"sprinkler", "yes", ".38"} < {text.text for text in svg.iterfind(".//{*}text")}
    assert "var(" not in ElementTree.tostring(svg, "unicode")
    assert "observed] (slip)" in user.saves("as TikZ").path().read_text()
    assert user.saves("as HTML").suggested_filename == "my.model.v2.html"


def test_a_saved_svg_has_the_legend_and_no_marks_of_an_error_or_a_step(explore, lawn):
    user = explore(viz.explore(lawn, {"rain": "yes"}))
    clean = user.saves("as SVG").path().read_text()
    assert all(f">{key}<" in clean for key in ("observed", "MAP state"))
    user.press("Messages")
    user.press("Next")
    user.click("wet", "no")
    assert user.marked("conflict")
    assert user.saves("as SVG").path().read_text() == clean


def test_a_click_beside_the_menu_closes_it_and_observes_nothing(explore, lawn):
    user = explore(viz.explore(lawn))
    user.page.get_by_text("Save", exact=True).click()
    user.click_at(user.spot(user.variable("wet").get_by_text("yes")))
    assert (user.page.locator(".menu[open]").count(), user.findings()) == (0, [])


def test_a_long_wait_has_a_sign(explore, lawn):
    user = explore(explorer := viz.explore(lawn))
    assert user.page.get_by_text("Working").is_hidden()
    with explorer._session._turn:
        user.variable("wet").get_by_text("yes").click()
        user.page.get_by_text("Working").wait_for()
    assert user.waited().page.get_by_text("Working").is_hidden()


def test_a_saved_page_needs_nothing_and_says_what_it_cannot_do(visit, lawn, tmp_path):
    viz.explore(lawn, {"slip": "yes"}).save(tmp_path / "lawn.html")
    user = visit((tmp_path / "lawn.html").as_uri(), offline=True)
    assert "New evidence needs the live explorer" in user.reads(".notes summary")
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


@needs_data
@pytest.mark.parametrize("view", ["network", "factors"])
def test_no_text_overlaps_on_alarm(explore, view):
    user = explore(
        viz.explore(fg.read(DATA / "bnlearn" / "alarm.bif.gz"), {"BP": "LOW"}, view=view)
    )
    user.keys("/", "B", "P", "Enter")
    boxes = user.page.locator(".diagram :is(text, .track):visible").evaluate_all(BOXES)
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
    user.page.locator(".links button").first.click()
    middles = [user.waited().spot(user.page.locator(x)) for x in (".diagram", ".variable.observed")]
    assert middles[0] == pytest.approx(middles[1], abs=2)
