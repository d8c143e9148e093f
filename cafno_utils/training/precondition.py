"""Adam in the eigenvectors of the write-up's Hessian H_k = X_kᴴ X_k, taken from a layer's features.

Adam scales each coordinate on its own, which evens out the curvature only if the Hessian is
diagonal. In this basis each layer's own regression is. Unlike λ, that changes the path and not the
minimiser. A layer's outputs turn too, by the main directions of its recent gradients, which all
its modes share. This is a form of the SOAP optimiser (arXiv 2409.11321).
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from cafno_utils.devices import for_float64
from cafno_utils.model.fno import FNO
from cafno_utils.model.operator import Operator, batch_size, evaluating
from cafno_utils.model.spectral_conv import SpectralConv
from cafno_utils.modes import ModeSet
from cafno_utils.spectral.analysis import coefficients

MEMORY = 0.6  # the share of H that one refresh keeps


def _by_input(weight: Tensor) -> Tensor:
    """A view of a linear or spectral weight as real matrices (blocks, inputs, outputs)."""
    return weight.T[None] if weight.ndim == 2 else weight.flatten(1, 2)


def as_real(Z: Tensor) -> Tensor:
    """Complex matrices as real ones, which act on real parts stacked above imaginary parts."""
    return torch.cat([torch.cat([Z.real, -Z.imag], 2), torch.cat([Z.imag, Z.real], 2)], 1)


def _exact(matrix: Tensor) -> Tensor:
    return matrix.to(for_float64(matrix.device)).double()


def _eigenvectors(matrices: list[Tensor]) -> Iterator[Tensor]:
    """Each call of `eigh` waits for the device, so single matrices of one shape share a call. A
    layer's many complex ones, with their two parts on a last axis, have a call to themselves."""
    alike = defaultdict(list)
    for A in matrices:
        if A.ndim < 4:
            alike[A.shape].append(_exact(A))
    found = {
        shape: iter(torch.linalg.eigh(torch.stack(same)).eigenvectors)
        for shape, same in alike.items()
    }
    for A in matrices:
        if A.ndim < 4:
            yield next(found[A.shape]).to(A.dtype).to(A.device)
        else:
            Q = torch.linalg.eigh(torch.view_as_complex(_exact(A))).eigenvectors
            yield as_real(Q.to(torch.complex64)).to(A.dtype).to(A.device)


def _turn(state: dict[str, Tensor], Q: Tensor, P: Tensor) -> None:
    """Move one weight's Adam into new bases: Q for the inputs, and P for the outputs."""
    left, right = Q.mT @ state["Q"], state["P"].T @ P  # from the old bases to the new
    first, second = _by_input(state["exp_avg"]), _by_input(state["exp_avg_sq"])
    first.copy_(left @ first @ right)
    second.copy_(left.square_() @ second @ right.square())
    state["Q"].copy_(Q)  # in place: a CUDA graph holds their addresses
    state["P"].copy_(P)


@torch.no_grad()
def feature_hessians(fno: FNO, x: Tensor) -> dict[Any, Tensor]:
    """XᴴX over the number of rows, for each `SpectralConv` and `Linear` after the lift.

    X holds what that module sees when the network runs on `x`. For a `SpectralConv` it has a row
    for each sample, and the result is complex, (modes, in, in). For a `Linear` it has a row for
    each point of each sample, and the result is (1, in, in).
    """
    sums: dict[Any, Any] = Counter()
    rows: dict[Any, int] = Counter()

    def watch(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        v = inputs[0]
        if isinstance(module, SpectralConv):
            X = coefficients(v, module.modes).conj().to(torch.complex64)
        else:
            X = v.reshape(1, -1, v.shape[-1])
        sums[module] += X.mH @ X
        rows[module] += X.shape[1]

    with evaluating(fno), ExitStack() as hooks:
        for module in fno.modules():
            if isinstance(module, SpectralConv | nn.Linear) and module is not fno.lift:
                hooks.enter_context(module.register_forward_pre_hook(watch))
        for batch in x.split(batch_size(x)):
            fno(batch)
    return {module: sums[module].div_(rows[module]) for module in sums}


class Preconditioned(torch.optim.AdamW):
    """AdamW for an FNO, without decay unless asked. Call `refresh` with a batch of inputs every
    few dozen steps. `params` are the model's unless given, for instance as groups. Any
    further options go to AdamW."""

    def __init__(
        self,
        model: FNO | Operator,
        params: ParamsT | None = None,
        *,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0,
        **adamw: Any,
    ) -> None:
        super().__init__(
            params or model.parameters(), lr, betas, weight_decay=weight_decay, **adamw
        )
        self.model = model

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"model": self.model}

    def set_modes(self, conv: SpectralConv, modes: ModeSet) -> None:
        """`conv.set_modes`, with this optimiser's state following the modes."""
        old, state = conv.weight, self.state.pop(conv.weight, {})
        for name in state.keys() - {"step", "L", "P"}:
            state[name] = conv.modes.carry(state[name], modes)
        if "Q" in state:  # a new mode keeps the plain basis until the next refresh
            state["Q"].diagonal(dim1=1, dim2=2)[~state["Q"].any((1, 2))] = 1
        conv.set_modes(modes)
        self.state[conv.weight] = state
        for group in self.param_groups:
            group["params"] = [conv.weight if p is old else p for p in group["params"]]

    @torch.no_grad()
    def refresh(self, x: Tensor) -> None:
        """Update the running mean of each H with the features of `x`, and turn to its basis."""
        fno: Any = self.model
        if isinstance(fno, Operator):
            fno, x = fno.network, fno.normalise(x)
        hessians = feature_hessians(fno, x.to(fno.lift.weight.dtype))
        # A weight has no state if it is not trained, or before Adam's first step.
        states = [
            self._remember(module.weight, H)
            for module, H in hessians.items()
            if self.state.get(module.weight)
        ]
        inputs, outputs = (_eigenvectors([state[name] for state in states]) for name in "HL")
        for state, Q, P in zip(states, inputs, outputs, strict=True):
            _turn(state, Q, P)

    def _remember(self, weight: Any, H: Tensor) -> dict[str, Tensor]:
        """Update the running means of H, for the inputs, and of L = GᵀG, for the outputs. G is the
        momentum. Returns the weight's state."""
        state = self.state[weight]
        # Real and imaginary parts, since loading a state casts it to the weight's dtype.
        H = (torch.view_as_real(H) if H.is_complex() else H).to(weight.dtype).to(weight.device)
        state.setdefault("H", H).lerp_(H, 1 - MEMORY)
        if "Q" not in state:
            blocks, inputs, outputs = _by_input(weight).shape
            state["Q"] = torch.eye(inputs).to(H).repeat(blocks, 1, 1)
            state["P"] = torch.eye(outputs).to(H)
        G = _exact(_by_input(state["exp_avg"]).flatten(0, 1)) @ _exact(state["P"].T)
        L = nn.functional.normalize(G.T @ G, dim=(0, 1), eps=1e-300).to(H)  # type: ignore[arg-type]
        state.setdefault("L", L).lerp_(L, 1 - MEMORY)
        return state

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """One step. The gradients are left in the turned basis."""
        with torch.enable_grad():
            loss = closure and closure()
        turned = []
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None and "Q" in (state := self.state[p]):
                    gradient = _by_input(p.grad)
                    gradient.baddbmm_(state["Q"].mT, gradient @ state["P"], beta=0)
                    if group["weight_decay"]:
                        p.mul_(1 - group["lr"] * group["weight_decay"])
                    # Adam moves a zero in the weight's place, which leaves its step in the basis.
                    turned.append((p, p.data, state))
                    p.data = torch.zeros_like(p)
        super().step()
        for p, weight, state in turned:
            _by_input(weight).baddbmm_(state["Q"], _by_input(p) @ state["P"].T)
            p.data = weight
        return loss
