"""The PyTorch layers. PyTorch is imported only for these cases, since that takes seconds."""

from sweep.cases import Work, case
from sweep.inputs import grid


def beside_pytorch_crf(title, task):
    @case(f"ChainCRF's {title}, sequences of 30", 2, 200)
    def prepare(count):
        import torch
        import torch_layer
        import torchcrf

        from factorgraph.models.torch import ChainCRF

        torch.manual_seed(1)
        ours, theirs = ChainCRF(9), torchcrf.CRF(9, batch_first=True)
        ours.load_state_dict(theirs.state_dict())
        scores = torch.randn(count, 30, 9, requires_grad=True)
        mask = torch.arange(30) < torch.randint(10, 31, (count, 1))
        run, given = getattr(torch_layer, task), (scores, torch.randint(9, (count, 30)), mask)
        return Work(lambda: run(ours, given), "pytorch-crf", lambda: run(theirs, given), 1e-5)


def on_grid(title, run):
    @case(f"GraphCRF's {title} on a 6 x 6 grid, rows", 2, 500)
    def prepare(count):
        import torch

        from factorgraph.models.torch import GraphCRF

        torch.manual_seed(1)
        layer, states = GraphCRF(grid(6)), torch.randint(2, (count, 36))
        tables = {"field": torch.randn(count, 36, 2, requires_grad=True)}
        return Work(lambda: run(layer, tables, states))


beside_pytorch_crf("gradient", "learn")
beside_pytorch_crf("decoding", "decode")
on_grid("gradient", lambda layer, tables, states: layer(tables, states).sum().backward())
on_grid("decoding", lambda layer, tables, states: layer.decode(tables))
