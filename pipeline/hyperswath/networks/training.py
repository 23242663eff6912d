"""The one training loop, and the schedule by which every network goes through it."""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from hyperswath.networks.drbfnn import Drbfnn
from hyperswath.networks.network import Network, View
from hyperswath.networks.patches import Patches

BATCH = 64
RATE = 5e-3
DECAY = 0.05
ROUND = 50
"""The steps between looks at the validation patches."""
MOST_ROUNDS = 16
PATIENCE = 3
LEAST_ROUNDS = 4
MOST_VALIDATED = 600
PRETRAINING_STEPS = 50
NOISE = 0.0
_SMOOTHING = 0.02


def descend(
    parameters: Iterable[nn.Parameter], loss: Callable[[], Tensor], rates: list[float], bar: tqdm
) -> Iterator[int]:
    """Take one AdamW step at each rate, and yield the number taken after every round of them."""
    optimiser = torch.optim.AdamW(parameters, weight_decay=DECAY, fused=True)
    for step, rate in enumerate(rates, 1):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        bar.update()
        if step % ROUND == 0:
            yield step


class Stop(NamedTuple):
    """Where validation stopped the training."""

    steps: int
    scores: np.ndarray  # (class, validation patch), from the weights at that step


class Trainer:
    """Trains a network on patches. Use it under `devices.seeded`."""

    def __init__(self, network: Network, patches: Patches, device: str, bar: tqdm) -> None:
        network.standardise(patches.centres)
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.pixels, self.members, self.places = (torch.from_numpy(each).to(device) for each in patches)
        self.device, self.bar = device, bar
        square = torch.arange(self.members[0].numel(), device=device).view_as(self.members[0])
        self.turns = torch.stack([side.rot90(n).flatten() for side in (square, square.T) for n in range(4)])

    def features(self, chosen: Tensor, *, turned: bool = False) -> Tensor:
        """Patches (patch, row, column, feature), each rotated or mirrored at random if `turned`."""
        members = self.members[chosen].flatten(1)
        if turned:
            members = members.gather(1, self.turns[torch.randint(8, chosen.shape)])
        return self.pixels.index_select(0, members.flatten()).view(len(chosen), *self.members.shape[1:], -1)

    def _scores(self, chosen: Tensor) -> Tensor:
        features = self.features(chosen, turned=self.network.training)
        return self.network(features, View(False, self.places[chosen])).flatten(1)

    @torch.no_grad()
    def scores(self, chosen: np.ndarray) -> np.ndarray:
        """The present scores (class, patch) of some patches."""
        self.network.eval()
        return (
            torch.cat([self._scores(part) for part in torch.from_numpy(chosen).split(2 * BATCH)])
            .T.cpu()
            .numpy()
        )

    def _loss(self, classes: np.ndarray, chosen: np.ndarray, balance: float) -> Callable[[], Tensor]:
        """Cross-entropy on a new batch, in which a class has its size to the power 1 - `balance`."""
        pool, truth = torch.from_numpy(chosen), torch.from_numpy(classes).to(self.device, torch.int64)
        odds = torch.from_numpy(np.bincount(classes[chosen])[classes[chosen]] ** -float(balance))

        def loss() -> Tensor:
            self.network.train()
            batch = pool[torch.multinomial(odds, BATCH, replacement=True)]
            return functional.cross_entropy(self._scores(batch), truth[batch], label_smoothing=_SMOOTHING)

        return loss

    def pretrain(self, network: Drbfnn, classes: np.ndarray, chosen: np.ndarray) -> None:
        """Train each layer in turn to reconstruct its input, then centre the Gaussian units on examples."""
        pool = torch.from_numpy(chosen)
        for layer, below in network.encoders():
            with torch.no_grad():
                inputs = below(network.scaled(self.features(pool[torch.randperm(len(pool))[: 8 * BATCH]])))
                decoder = nn.Linear(layer(inputs).shape[-1], inputs.shape[-1], device=self.device)

            def loss(
                layer: nn.Module = layer, decoder: nn.Module = decoder, inputs: Tensor = inputs
            ) -> Tensor:
                batch = inputs[torch.randint(len(inputs), (BATCH,))]
                return functional.mse_loss(decoder(layer(batch)), batch)

            parameters = [*layer.parameters(), *decoder.parameters()]
            list(descend(parameters, loss, [2 * RATE] * PRETRAINING_STEPS, self.bar))
        odds = torch.from_numpy(1 / np.bincount(classes[chosen])[classes[chosen]])
        starts = pool[torch.multinomial(odds, len(network.units.centres), replacement=True)]
        with torch.no_grad():
            network.units.start_at(
                network.dense(network.flattened(network.scaled(self.features(starts)))).flatten(1)
            )

    def until_no_gain(
        self, classes: np.ndarray, validation: np.ndarray, training: np.ndarray, balance: float
    ) -> Stop:
        """Train until the validation patches' squared error stops falling, and go back to its lowest."""
        truth = np.arange(classes.max() + 1)[:, None] == classes[validation]
        rates = [RATE * min(step / ROUND, 1) for step in range(1, MOST_ROUNDS * ROUND + 1)]
        least, stop, weights = math.inf, None, {}
        for step in descend(
            self.network.parameters(), self._loss(classes, training, balance), rates, self.bar
        ):
            scores = self.scores(validation)
            error = float(((torch.from_numpy(scores).softmax(0).numpy() - truth) ** 2).sum(axis=0).mean())
            self.bar.set_postfix_str(f"validation error {error:.3f}", refresh=False)
            if stop is None or error < least:
                least, stop, weights = error, Stop(step, scores), deepcopy(self.network.state_dict())
            elif step >= stop.steps + PATIENCE * ROUND:
                break
        assert stop is not None
        self.network.load_state_dict(weights)
        return stop

    def finish(self, classes: np.ndarray, steps: int, balance: float) -> None:
        """Train on every patch, while the rate falls to nothing."""
        rates = [RATE * min(step / 10, 1 - step / (steps + 1)) for step in range(1, steps + 1)]
        self.bar.total = self.bar.n + steps
        list(
            descend(
                self.network.parameters(),
                self._loss(classes, np.arange(len(classes)), balance),
                rates,
                self.bar,
            )
        )


def progress(name: str, quiet: bool) -> tqdm:
    import sys

    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=2 * MOST_ROUNDS * ROUND,
        desc=name,
        unit="step",
        disable=quiet,
        leave=False,
        delay=pause,
        mininterval=pause,
    )
