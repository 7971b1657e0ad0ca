"""A device with real values that is as strict as a GPU, and counts what a GPU would wait for.

Its tensors say that they lie on torch's `meta` device, and each holds a CPU tensor. They cannot be
mixed with the host's, nor be read without a copy. That is no proof that CUDA works.
"""

from collections import Counter
from contextlib import contextmanager
from functools import wraps

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    return_and_correct_aliasing,
)
from torch.utils._pytree import tree_leaves, tree_map_only

from pyrotopics import ops
from pyrotopics.ops import cpu, devices, reference

DEVICE = torch.device("meta")

_TAKE_HOST_TENSORS = {"copy_", "index", "index_put", "index_put_", "_index_put_impl_"}
_WAIT = {"_local_scalar_dense", "nonzero", "bincount", "equal", "_linalg_check_errors", "_unique2"}
_NEED_FLOATS = {"mm", "bmm", "addmm", "baddbmm", "mv", "dot"}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, **layout, dtype=values.dtype, device=DEVICE
        )
        tensor.values_on_host = values
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnGpu({self.values_on_host})"

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise AssertionError(f"{function} ran on the GPU outside of `ops.computing_on`")


def on_host(values):
    return tree_map_only(OnGpu, lambda tensor: tensor.values_on_host, values)


class _Dispatch(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = [tensor for tensor in tensors if isinstance(tensor, OnGpu)]
        here = [tensor for tensor in tensors if not isinstance(tensor, OnGpu)]
        target = kwargs.get("device")
        if not there and target != DEVICE:
            return function(*args, **kwargs)
        if there and name not in _TAKE_HOST_TENSORS:
            assert all(tensor.dim() == 0 for tensor in here), f"{function} mixes two devices"
        assert name not in _NEED_FLOATS or there[0].is_floating_point(), f"CUDA has no {function}"

        goes_back = target == ops.CPU or (name == "copy_" and not isinstance(args[0], OnGpu))
        has_mask = name == "index" and any(part.dtype == torch.bool for part in tensors[1:])
        has_no_size = name == "repeat_interleave" and kwargs.get("output_size") is None
        if goes_back or has_mask or has_no_size or name in _WAIT:
            self.gpu.reads[name] += 1
        else:
            self.gpu.uploads += [(part.dtype, part.numel()) for part in here if part.dim()]

        if target is not None:
            kwargs["device"] = ops.CPU
        result = function(*on_host(args), **on_host(kwargs))
        if goes_back:
            return result
        if torch.Tag.inplace_view in function.tags:  # the wrapper must change its shape too
            return return_and_correct_aliasing(function, args, kwargs, args[0])
        given = {id(tensor.values_on_host): tensor for tensor in there}
        return tree_map_only(
            torch.Tensor, lambda part: given[id(part)] if id(part) in given else OnGpu(part), result
        )


class _Constructors(TorchFunctionMode):
    """These would drop their data for a `meta` tensor before any operation could see it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") in (DEVICE, "meta"):
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnGpu):
            return torch.tensor(args[1], **{"dtype": args[0].dtype} | kwargs).to(DEVICE)
        return function(*args, **kwargs)


class SimulatedGpu:
    """Takes the place of any GPU that a fit or an answer would choose.

    Args:
        kernels: "quick" for the CPU's loops in place of Triton's, "triton" for its interpreter, or
            None for a GPU without Triton.

    Attributes:
        reads: how often the host had to wait, by operation.
        uploads: the type and size of each tensor that was sent.
        launches: how often each kernel ran.
    """

    def __init__(self, monkeypatch, kernels="quick", free=8e9):
        self.reads, self.uploads, self.launches = Counter(), [], Counter()
        computing_on = devices.computing_on

        @contextmanager
        def surroundings(device):
            is_entered = any(isinstance(mode, _Dispatch) for mode in _modes())
            with computing_on(device):
                if device != DEVICE or is_entered:
                    yield
                else:
                    with _Constructors(), _Dispatch(self):
                        yield

        def choose(device, wants_gpu):
            return DEVICE if device == "cuda" or (device == "auto" and wants_gpu) else ops.CPU

        missing = None if kernels else "Triton is not installed"
        monkeypatch.setattr(ops, "computing_on", surroundings)
        monkeypatch.setattr(ops, "free_memory", lambda _: free)
        monkeypatch.setattr(
            ops, "device_for", lambda name, _: DEVICE if name == "meta" else ops.CPU
        )
        monkeypatch.setattr(devices, "choose_device", choose)
        monkeypatch.setattr(devices, "missing_for_kernels", lambda _: missing)
        monkeypatch.setattr(devices, "_PLAIN", (*devices._PLAIN, OnGpu))
        if kernels:
            from pyrotopics.ops.cuda import kernels as module

            for name, stand_in in _STAND_INS.items():
                function = stand_in if kernels == "quick" else getattr(module, name)
                monkeypatch.setattr(module, name, self._as_kernel(name, function))

    def _as_kernel(self, name, function):
        @wraps(function)
        def launch(*arguments):
            tensors = [part for part in arguments if isinstance(part, torch.Tensor)]
            assert all(isinstance(part, OnGpu) for part in tensors)
            types = [getattr(part, "dtype", None) for part in arguments]
            wanted = [_TYPES[letter] for letter in _SIGNATURES[name]]
            assert all(found in (None, kind) for found, kind in zip(types, wanted, strict=True))
            assert all(part.is_contiguous() for part in tensors[: 2 if name == "hals" else None])
            self.launches[name] += 1
            with _disable_current_modes():
                return tree_map_only(torch.Tensor, OnGpu, function(*on_host(arguments)))

        return launch


def _modes():
    return torch.utils._python_dispatch._get_current_dispatch_mode_stack()


def _cvb0(offsets, word, count, table, alpha, alpha_row, guess, steps, step_size):
    document = torch.repeat_interleave(offsets.diff())
    counts = ops.SparseCounts.of_cells(document, word, count, (len(guess), len(table)))
    totals, weights = cpu.cvb0(counts, table, alpha[alpha_row], guess, steps, step_size, "cells")
    return weights.contiguous(), totals.contiguous()


def _hals(factor, gram, target, step_size):
    return factor.copy_(reference.hals(factor, gram, target, step_size))


def _sweep(order, offsets, word, topic, alpha, alpha_row, phi, key, counts, tilts):
    tokens, before = ops.Tokens(offsets, word, topic, order), topic.clone()
    cpu.sweep(tokens, phi, alpha, alpha_row, key, tilts, None, phi.shape[1], ops.Workers())
    if counts is not None:
        counts += cpu.pair_counts(word, topic, phi.shape) - cpu.pair_counts(word, before, phi.shape)


def _count(order, offsets, topic, alpha, alpha_row, key, totals, tables):
    tokens = ops.Tokens(offsets, topic, topic, order)
    if totals is not None:
        totals.copy_(cpu.topic_counts(tokens, alpha.shape[1]))
    if tables is not None:
        tables += cpu.table_counts(tokens, alpha, alpha_row, key)


_STAND_INS = {"cvb0": _cvb0, "hals": _hals, "sweep": _sweep, "count": _count}
_TYPES = {"l": torch.int64, "i": torch.int32, "h": torch.int16, "f": torch.float32, "-": None}
_SIGNATURES = {"cvb0": "lifffif--", "hals": "fff-", "sweep": "ilihfif-if", "count": "ilhfi-fi"}
