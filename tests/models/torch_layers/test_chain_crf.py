import itertools

import numpy as np
import pytest

import factorgraph as fg

torch = pytest.importorskip("torch")

from factorgraph.models.torch import ChainCRF  # noqa: E402

LENGTHS = [5, 1, 3]
MASK = torch.arange(5) < torch.tensor(LENGTHS)[:, None]


def example(**options):
    torch.manual_seed(0)
    crf = ChainCRF(3, **options).double()
    for weights in crf.parameters():
        torch.nn.init.normal_(weights)
    return (
        crf,
        torch.randn(3, 5, 3, dtype=torch.float64, requires_grad=True),
        torch.randint(3, (3, 5)),
    )


def test_it_agrees_with_listing_every_path():
    allowed = ~np.eye(3, k=1, dtype=bool)
    crf, scores, _ = example(
        allowed=allowed, allowed_first=[True, False, True], allowed_last=[False, True, True]
    )
    for q, length in enumerate(LENGTHS):
        paths = torch.tensor(
            [
                y
                for y in itertools.product(range(3), repeat=length)
                if y[0] != 1 and y[-1] != 0 and allowed[y[:-1], y[1:]].all()
            ]
        )
        weights = scores[q, range(length), paths].sum(1) + crf.transitions[
            paths[:, :-1], paths[:, 1:]
        ].sum(1)
        weights = weights + crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]
        repeated = scores[q, :length].expand(len(paths), -1, -1)
        torch.testing.assert_close(crf.log_likelihood(repeated, paths), weights.log_softmax(0))
        assert crf.decode(scores, MASK)[q] == paths[weights.argmax()].tolist()
        marginals = crf.marginals(scores, lengths=LENGTHS)[q]
        one_hot = torch.nn.functional.one_hot(paths, 3).double()
        torch.testing.assert_close(
            marginals[:length], torch.tensordot(weights.softmax(0), one_hot, 1)
        )
        assert not marginals[length:].any()


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_it_passes_gradcheck(reduction):
    crf, scores, labels = example(allowed=~np.eye(3, k=2, dtype=bool))
    names = [name for name, _ in crf.named_parameters()]

    def function(scores, *weights):
        given, options = (scores, labels.clamp(max=1), MASK), {"reduction": reduction}
        return torch.func.functional_call(
            crf, dict(zip(names, weights, strict=True)), given, options
        )

    assert torch.autograd.gradcheck(function, (scores, *crf.parameters()))


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_it_agrees_with_pytorch_crf(batch_first, reduction):
    peer = pytest.importorskip("torchcrf").CRF(3, batch_first=batch_first).double()
    crf, scores, labels = example(batch_first=batch_first)
    peer.load_state_dict(crf.state_dict())
    given = [each if batch_first else each.transpose(0, 1) for each in (scores, labels, MASK)]
    results = []
    for layer in (crf, peer):
        value = layer(*given, reduction=reduction)
        weights = [weights for _, weights in sorted(layer.named_parameters())]
        results.append([value, *torch.autograd.grad((value**2).sum(), [scores, *weights])])
    torch.testing.assert_close(*results)
    assert crf.decode(given[0], given[2]) == peer.decode(given[0], given[2])
    assert crf.marginals(given[0], given[2]).shape == given[0].shape


def test_holes_and_left_padding_are_skipped_whatever_they_hold():
    crf, scores, labels = example()
    mask = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 1, 1], [0, 1, 0, 0, 0]])
    kept = mask.bool()
    dirty = scores.masked_fill(~kept[..., None], torch.nan)
    together = crf.log_likelihood(dirty, labels.masked_fill(~kept, -100), mask)
    alone = torch.stack([crf(scores[q, kept[q]][None], labels[q, kept[q]][None]) for q in range(3)])
    torch.testing.assert_close(together, alone)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), scores) for each in (together, alone))
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_training_lowers_the_loss_in_any_precision(dtype):
    crf, labels = ChainCRF(2), torch.tensor([[0, 1, 0, 1]])
    scores = torch.zeros(1, 4, 2, dtype=dtype, requires_grad=True)
    optimiser = torch.optim.SGD(crf.parameters(), lr=0.5)
    for _ in range(30):
        optimiser.zero_grad()
        (-crf(scores, labels)).backward()
        optimiser.step()
    with torch.no_grad():
        assert crf(scores, labels) > -0.1
    assert crf.decode(scores) == labels.tolist()
    assert scores.grad.dtype == crf.marginals(scores).dtype == dtype
    assert not scores.any()


def test_the_inputs_may_be_edited_before_the_backward_pass():
    crf, scores, labels = example()
    own, weights = scores * 1, torch.tensor([1.0, 2.0, 3.0]).double()
    found, right = crf.log_likelihood(own, labels), crf.log_likelihood(scores, labels.clone())
    own *= 2
    labels[:] = 0
    torch.testing.assert_close(*(torch.autograd.grad(x, scores, weights) for x in (found, right)))


def test_masks_and_labels_may_be_any_arrays():
    crf, scores, labels = example()
    found = crf(scores, labels.numpy().astype(">i4"), MASK.numpy().astype(object))
    torch.testing.assert_close(found, crf(scores, labels, MASK))


def test_parameters_that_have_diverged_are_named():
    crf, scores, _ = example()
    crf.end_transitions.data[1] = torch.nan
    with pytest.raises(fg.ModelError, match="parameters hold NaN"):
        crf.decode(scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf, x, y: crf(x, y, MASK, lengths=LENGTHS), "not both"),
        (lambda crf, x, y: crf(x, y, lengths=[5, 0, 1]), "sequence 1 has no positions"),
        (lambda crf, x, y: crf(x, y, lengths=[6, 1, 1]), "from 1 to 5"),
        (lambda crf, x, y: crf(x, y, MASK.T), "shape"),
        (lambda crf, x, y: crf(x, y, MASK * 0.5), "only True and False"),
        (lambda crf, x, y: crf(x, y.masked_fill(~MASK, -100)), "sequence 1 has the label -100"),
        (lambda crf, x, y: crf(x, y.double()), "integers"),
        (lambda crf, x, y: crf(x[..., :2], y), r"\(batch, length, 3\)"),
        (lambda crf, x, y: crf(y, y), "floats"),
        (lambda crf, x, y: crf(x.masked_fill(~MASK[..., None], torch.nan), y), "sequence 1.*NaN"),
        (lambda crf, x, y: crf(x, y, reduction="max"), "reduction"),
        (lambda crf, x, y: ChainCRF(3, allowed=np.eye(3) > 0)(x, y), "sequence 0 are forbidden"),
        (lambda crf, x, y: ChainCRF(3, allowed=np.eye(3)), "booleans"),
        (lambda crf, x, y: ChainCRF(0), "num_labels"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call(*example())


RULES = {
    "allowed": ~np.eye(3, dtype=bool),
    "allowed_first": np.array([False, True, True]),
    "allowed_last": np.array([True, False, True]),
}


@pytest.mark.parametrize("options", [{"strict": True}, {"strict": False}, {"assign": True}])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", RULES)
def test_a_state_dict_keeps_the_constraints(name, nested, options, tmp_path):
    (crf, scores, _), other = example(**{name: RULES[name]}), ChainCRF(3).double()
    source, target = (torch.nn.Sequential(each) if nested else each for each in (crf, other))
    torch.save(source.state_dict(), tmp_path / "state")
    state = torch.load(tmp_path / "state", weights_only=True)
    assert target.load_state_dict(state, **options) == ([], [])
    assert len(state) == 6
    torch.testing.assert_close(other.marginals(scores), crf.marginals(scores))


def test_a_state_dict_of_weights_alone_leaves_the_constraints():
    (free, scores, _), crf = example(), ChainCRF(3, **RULES).double()
    assert list(free.state_dict()) == ["transitions", "start_transitions", "end_transitions"]
    crf.load_state_dict(free.state_dict())
    torch.testing.assert_close(crf.marginals(scores), example(**RULES)[0].marginals(scores))


def test_constraints_survive_a_cast_of_the_state_dict_but_not_damage():
    (crf, scores, _), other = example(**RULES), ChainCRF(3).double()
    other.load_state_dict({key: each.double() for key, each in crf.state_dict().items()})
    assert other.decode(scores) == crf.decode(scores)
    for damaged in (torch.ones(2, 2), torch.full((3, 3), 0.5)):
        with pytest.raises(RuntimeError, match="allowed must be booleans"):
            other.load_state_dict(crf.state_dict() | {"allowed": damaged}, strict=False)


def test_a_position_whose_scores_are_all_a_huge_mask_changes_no_likelihood():
    crf, scores, labels = (
        ChainCRF(2).double(),
        torch.zeros(1, 3, 2).double(),
        torch.ones(1, 3).long(),
    )
    scores[0, 0, 1], scores[0, 1] = 1.0, -1e30
    right = np.log(np.e / (1 + np.e) / 4)
    assert crf.log_likelihood(scores, labels).item() == pytest.approx(right)


@pytest.mark.parametrize("last", [[-1e30, -1e30, -1e30], [0, -1e30, -1e30]])
def test_huge_scores_at_an_end_do_not_swallow_its_transitions(last):
    crf = ChainCRF(3, allowed=np.array([[False, True, True]] * 3)).double()
    crf.end_transitions.data[2] = 1.0
    scores = torch.tensor([[[0, 0, 0], last]], dtype=torch.float64)
    assert crf.marginals(scores)[0, 1, 2].item() == pytest.approx(np.e / (1 + np.e))
    assert crf.decode(scores)[0][1] == 2
