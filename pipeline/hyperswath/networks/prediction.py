"""A trained network as plain arrays, and its dense pass over a raster."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hyperswath.classification.context import Context
from hyperswath.networks.devices import one_thread, torch_device
from hyperswath.networks.network import Network, View
from hyperswath.networks.patches import filled
from hyperswath.store.scratch import Record
from hyperswath_kernels.compile import Array, namespace, to_host

Architecture = Callable[[int, int, int], Network]
"""Makes a network from its numbers of features and classes, and its radius."""

_BUILDING = threading.Lock()


class TrainedNetwork:
    """A classifier. It travels as arrays, and each process builds the torch module once for each device."""

    segmented = False

    def __init__(self, architecture: Architecture, record: Record) -> None:
        self.architecture, self.record = architecture, record
        self._built: dict[str, Network] = {}

    @classmethod
    def of(cls, network: Network, classes: int) -> "TrainedNetwork":
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()}
        return cls(
            type(network), {"shape": np.array([len(network.offset), classes, network.radius]), **weights}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.architecture, self.record)

    def to_record(self) -> Record:
        return self.record

    def network(self, device: str) -> Network:
        """The module on a torch device. Weights that do not fit the architecture raise ValueError."""
        with _BUILDING:
            if device not in self._built:
                weights = {name: torch.tensor(array) for name, array in self.record.items()}
                try:
                    with torch.device("meta"):  # no memory, and no draw from the caller's random numbers
                        network = self.architecture(*weights.pop("shape").tolist())
                    network.load_state_dict(weights, assign=True)
                except RuntimeError:
                    raise ValueError("its weights do not fit its network") from None
                network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
                self._built[device] = network.eval()
            return self._built[device]

    def scores(self, context: Context, corner: tuple[int, int] = (0, 0)) -> Array:
        """Every pixel's scores in one pass. `corner` is the scene row and column of the context's first."""
        xp, features = namespace(context.values), filled(context, int(self.record["shape"][2]))
        if on_cpu := torch_device("cpu" if xp is np else "cuda") == "cpu":
            features = to_host(features)
        inputs = torch.from_dlpack(features)[None]
        with one_thread(), torch.no_grad():
            view = View(True, torch.tensor([corner], device=inputs.device))
            scores = self.network(str(inputs.device))(inputs, view)[0].contiguous()
        return xp.asarray(scores.numpy()) if on_cpu else xp.from_dlpack(scores)
