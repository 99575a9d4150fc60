"""In Chromium: nothing moves unless the user moves it, and no click does what nobody meant."""

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support import needs_program
from support.pictures import graph_on

pytestmark = [pytest.mark.heavy, needs_program("chromium")]

LONG = [f"a cause with a long name {i}" for i in range(4)]
PLACES = """(all) => all.map((each) => {
  const { x, y, width, height } = each.getBoundingClientRect();
  return [x, y, width, height];
})"""


@pytest.fixture(params=[400, 1280, 1920])
def width(request):
    return request.param


@pytest.fixture
def network():
    """It has a wide table, and `echo` repeats `effect`, so some evidence is impossible."""
    table = np.random.default_rng(0).dirichlet([1, 1], (2,) * 4)
    return models.bayesian_network(
        dict.fromkeys([*LONG, "effect", "echo"], ("no", "yes")),
        {name: ([], [0.7, 0.3]) for name in LONG}
        | {"effect": (LONG, table), "echo": (["effect"], np.eye(2))},
    )


def frame(user):
    parts = ".diagram, aside, .evidence, header, .variable .track"
    return user.page.locator(parts).evaluate_all(PLACES)


def open_the_wide_table(user):
    user.click("effect", "effect")
    user.page.locator(".links button").first.click()


def compare(user):
    user.press("Engines")
    user.press("Compare the engines on this evidence")


def step(user):
    user.press("Messages")
    user.press("Next")


def observe_the_causes(user):
    for name in LONG:
        user.click(name, "yes")


def be_refused(user):
    user.click("echo", "yes")
    user.click("effect", "no")
    assert user.reads(".alert")


CHANGES = [open_the_wide_table, compare, step, observe_the_causes, be_refused]


def test_after_any_change_to_the_pane_a_second_click_retracts(explore, network, width):
    user = explore(viz.explore(network), width=width)
    start = frame(user)
    for change in CHANGES:
        change(user)
        assert frame(user.waited()) == start, change.__name__
        before, spot = user.findings(), user.spot(user.variable("effect").locator(".label").last)
        user.click_at(spot)
        assert (user.findings(), frame(user)) == (["effect = yes", *before], start)
        user.click_at(spot)
        assert (user.findings(), frame(user)) == (before, start)


def test_a_note_that_comes_with_a_click_moves_nothing(explore, width):
    ring = graph_on(["ab", "bc", "ca"], unary=True)
    user = explore(viz.explore(ring, {"a": 0}, engine="loopy", max_sweeps=1), width=width)
    start = frame(user)
    user.press("Retract a = 0")
    assert ("converge" in user.reads(".notes summary"), frame(user)) == (True, start)


def test_a_second_click_in_the_pane_or_on_a_chip_undoes_the_first(explore, network, width):
    user = explore(viz.explore(network, {LONG[0]: "no", "echo": "yes"}), width=width)
    user.find(LONG[1])
    before = user.findings()
    for control in (".states button:last-child", ".chip:last-child"):
        spot = user.spot(user.page.locator(control))
        user.click_at(spot)
        assert user.findings() != before
        user.click_at(spot)
        assert user.findings() == before


def test_a_double_click_on_a_link_does_not_act_on_what_it_brings_up(explore, width):
    user = explore(viz.explore(graph_on(["ab"], states=[f"s{i}" for i in range(20)])), width=width)
    user.page.locator(".factor").dispatch_event("click")
    user.waited().page.locator(".links button").first.dblclick(delay=80)
    assert (user.waited().reads("h2"), user.findings()) == ("a", [])


def test_a_double_click_from_afar_only_zooms(explore, width):
    user = explore(
        viz.explore(models.ising((24, 24), 0.0, 0.1), around=(12, 12), depth=9), width=width
    )
    assert user.page.locator(".diagram.far").count()
    user.page.mouse.dblclick(*user.spot(user.variable("12,13").locator(".panel")), delay=80)
    assert (user.waited().findings(), user.marked("chosen")) == ([], ["12,13"])
    assert not user.page.locator(".diagram.far").count()


def test_a_tap_on_a_match_only_selects_it(explore):
    graph = graph_on([], [f"v{i}" for i in range(20)], states=list("abcdefgh"))
    user = explore(viz.explore(graph), width=400, has_touch=True, is_mobile=True)
    for row in range(4, 12):
        user.page.get_by_role("combobox").fill("v")
        assert user.page.locator("#matches li").last.inner_text() == "8 more; go on typing"
        user.page.get_by_role("option").nth(row).tap()
        assert (user.waited().findings(), user.marked("chosen")) == ([], [f"v{row}"])


def test_the_keys_act_on_what_is_outlined(explore, lawn):
    user = explore(viz.explore(lawn))
    user.click("rain", "yes")
    user.click("slip", "slip")
    assert user.variable("slip").locator(".cursor .label").text_content() == "no"
    user.keys("Enter")
    assert user.findings() == ["slip = no", "rain = yes"]
    user.press("Factors")
    user.page.locator(".factor").first.click()
    user.keys("Enter")
    assert (user.page.locator(".cursor").count(), len(user.findings())) == (0, 2)


def test_a_refusal_and_the_latest_finding_are_in_view_and_the_rest_counted(explore, width):
    graph = graph_on([], [f"variable {i}" for i in range(11)])
    graph.add_factor(["variable 10"], [0, 1])
    user = explore(viz.explore(graph, {f"variable {i}": 0 for i in range(9)}), width=width)
    for name in ("variable 9", "variable 10"):
        user.find(name)
        user.page.locator(".states button").first.click()
    assert (user.waited().reads(".count"), user.findings()[0]) == ("10 findings", "variable 9 = 0")
    for x, y, across, down in user.page.locator(".alert, .chip:first-child").evaluate_all(PLACES):
        assert (across > 50, 0 <= x < x + across <= width, 0 <= y < y + down <= 750) == (True,) * 3


def test_each_tab_answers_for_and_saves_what_it_shows(visit, serve, lawn, width):
    url = serve(viz.explore(lawn)).url
    one, other = visit(url, width), visit(url, width)
    one.click("wet", "yes")
    other.click("slip", "no")
    assert fg.read_evidence(one.saves("The evidence").path(), lawn) == {"wet": "yes"}
    assert "observed] (wet)" in one.saves("as TikZ").path().read_text()
    one.press("Messages")
    assert one.rows()[1:] == [["wet", "yes", "the finding"]]
    other.click("rain", "yes")
    compare(one)
    assert f"{np.log(0.52):.6f}" in one.rows()[1]
    one.page.get_by_label("Mark the MAP").uncheck()
    one.click("sprinkler", "no")
    one.assert_shows(fg.infer(lawn, {"wet": "yes", "sprinkler": "no"}))
    other.assert_shows(fg.infer(lawn, {"slip": "no", "rain": "yes"}))


def test_a_reload_keeps_the_tabs_own_evidence_and_view(visit, serve, lawn):
    url = serve(viz.explore(lawn)).url
    one, other = visit(url), visit(url)
    one.click("wet", "yes")
    for title in ("Factors", "Zoom in", "Messages", "Next"):
        one.press(title)
    before = frame(one), one.reads("aside")
    other.click("slip", "no")
    one.page.reload()
    assert (frame(one.waited()), one.reads("aside")) == before
    one.assert_shows(fg.infer(lawn, {"wet": "yes"}))


def test_a_click_on_a_refusal_only_closes_it(explore, lawn):
    user = explore(viz.explore(lawn, {"rain": "yes"}), width=400)
    user.click("wet", "no")
    user.click_at(user.spot(user.variable("slip").locator(".label").first))  # It lies beneath.
    assert (user.reads(".alert"), user.findings()) == ("", ["rain = yes"])


def test_while_python_is_busy_the_pane_follows_the_outline_and_a_refusal_stays(explore, lawn):
    user = explore(explorer := viz.explore(lawn))
    with explorer._session._turn:
        for name, text in (("rain", "yes"), ("wet", "no"), ("sprinkler", "sprinkler")):
            user.variable(name).get_by_text(text, exact=True).first.click()
        user.page.locator(".states button").first.click()
    assert user.waited().findings() == ["sprinkler = no", "rain = yes"]
    assert "rules out rain = yes, wet = no" in user.reads(".alert")


def test_a_slow_second_click_from_afar_and_a_held_key_observe_nothing(explore):
    user = explore(viz.explore(graph_on([], range(150), states=list("abcdefgh"))), width=400)
    spot = user.spot(user.variable(75).locator(".panel"))
    user.click_at(spot)
    user.page.wait_for_timeout(700)
    user.click_at(spot)
    assert (user.findings(), user.marked("chosen")) == ([], ["75"])
    user.page.get_by_role("combobox").fill("12")
    for _ in range(3):
        user.page.keyboard.down("Enter")
    assert (user.waited().findings(), user.marked("chosen")) == ([], ["12"])
    user.press("Wider or narrower pane")
    user.page.wait_for_timeout(100)
    middles = [user.spot(user.page.locator(x)) for x in (".diagram", ".variable.chosen")]
    assert middles[0] == pytest.approx(middles[1], abs=2)


def test_likelihoods_that_a_click_replaced_can_be_restored(explore, lawn):
    user = explore(
        explorer := viz.explore(lawn, likelihoods={"wet": [9, 2]}, labels={"wet": "Dew"})
    )
    user.variable("wet").locator(".label").last.dblclick()
    user.waited().press("Restore Dew has likelihoods")
    assert (explorer.evidence, explorer.likelihoods) == ({}, {"wet": [9, 2]})
