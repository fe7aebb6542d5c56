"""The baseline for `benchmarks.step`: a DEMVC step in plain PyTorch, eager and in fp32, with a DataLoader."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset


class ViewNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            *(nn.Conv2d(1, 32, 5, 2, 2), nn.ReLU(), nn.Conv2d(32, 64, 5, 2, 2), nn.ReLU()),
            *(nn.Conv2d(64, 128, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(1152, 10)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(10, 1152), nn.ReLU(), nn.Unflatten(1, (128, 3, 3))),
            *(
                nn.ConvTranspose2d(128, 64, 3, 2),
                nn.ReLU(),
                nn.ConvTranspose2d(64, 32, 5, 2, 2, 1),
                nn.ReLU(),
            ),
            nn.ConvTranspose2d(32, 1, 5, 2, 2, 1),
        )
        self.centroids = nn.Parameter(torch.randn(10, 10))

    def forward(self, x: Tensor, p: Tensor) -> Tensor:
        z = self.encoder(x)
        q = F.normalize(1 / (1 + ((z[:, None] - self.centroids) ** 2).sum(2)), p=1)
        return F.mse_loss(self.decoder(z), x) + 0.1 * F.kl_div(q.log(), p, reduction="batchmean")


def build_step_function(views: list[Tensor], device: torch.device) -> Callable[[], None]:
    """Return a function that runs one fine-tuning step on 256 samples."""
    networks = nn.ModuleList(ViewNetwork() for _ in views).to(device)
    optimizer = torch.optim.Adam(networks.parameters(), 1e-3, eps=1e-7)
    targets = torch.rand(len(views[0]), 10).softmax(1)
    loader = DataLoader(TensorDataset(targets, *views), 256, shuffle=True, drop_last=True)

    def cycle_batches() -> Iterator[list[Tensor]]:
        while True:
            yield from loader

    batches = cycle_batches()

    def run_step() -> None:
        p, *batch = (x.to(device) for x in next(batches))
        optimizer.zero_grad()
        torch.stack([network(x, p) for network, x in zip(networks, batch, strict=True)]).sum().backward()
        optimizer.step()

    return run_step
