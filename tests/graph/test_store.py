import factorgraph as fg


def test_notes_of_every_shape_are_copied():
    graph = fg.FactorGraph()
    graph.add_variable("a", 2)
    notes = [{"n": 1}, {"list": [1]}, {"name": ("a", 1)}, {"deep": ("a", [1])}, {}]
    for each in notes:
        graph.add_factor(["a"], [1, 2]).attrs.update(each)
    twin, posterior = graph.copy(), fg.infer(graph)
    graph.factors[0].attrs["n"] = 2
    graph.factors[1].attrs["list"].append(2)
    graph.factors[2].attrs.clear()
    graph.factors[3].attrs["deep"][1].append(2)
    before = [{"n": 1}, {"list": [1]}, {"name": ("a", 1)}, {"deep": ("a", [1])}, {}]
    assert [factor.attrs for factor in twin.factors] == before
    assert [factor.attrs for factor in posterior.graph.factors[:3]] == before[:3]
