"""ChainCRF beside pytorch-crf: the loss and its gradient, and decoding, on the CPU."""

from functools import partial

import torch
import torchcrf
from common import check_close, heading, race, row, turn

from factorgraph.models.torch import ChainCRF

BATCH, LENGTH, LABELS = 64, 50, 26


def batch(shortest):
    scores = torch.randn(BATCH, LENGTH, LABELS, requires_grad=True)
    lengths = torch.randint(shortest, LENGTH + 1, (BATCH, 1))
    return scores, torch.randint(LABELS, (BATCH, LENGTH)), torch.arange(LENGTH) < lengths


def learn(layer, given):
    loss = -layer(*given, reduction="mean")
    return torch.autograd.grad(loss, [given[0], *layer.parameters()])[0]


def decode(layer, given):
    with torch.no_grad():
        return [label for path in layer.decode(given[0], given[2]) for label in path]


def torch_layer():
    torch.manual_seed(0)
    ours, theirs = ChainCRF(LABELS), torchcrf.CRF(LABELS, batch_first=True)
    ours.load_state_dict(theirs.state_dict())
    title = f"CRF layer, batch {BATCH}, length {LENGTH}, {LABELS} labels"
    heading(title, "task", "ChainCRF", "pytorch-crf", "speed-up")
    for name, task, shortest in [
        ("forward and backward", learn, LENGTH),
        ("the same, lengths 10 to 50", learn, 10),
        ("decoding", decode, LENGTH),
    ]:
        batches = [batch(shortest) for _ in range(4)]
        check_close(task(ours, batches[0]), task(theirs, batches[0]), 1e-5, name)
        turns = (turn(partial(task, layer), batches) for layer in (ours, theirs))
        row(name, *race(*turns).cells())
