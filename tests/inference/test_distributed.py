import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from pyrotopics.runtime.distributed import ProcessGroup
from tests.inference import two_processes


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.mark.slow
def test_two_processes_compute_the_gradient_and_the_fit_of_one(tmp_path):
    alone = two_processes.results(ProcessGroup())
    loopback = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    interface = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [*torchrun, two_processes.__file__, tmp_path],
        check=True,
        timeout=600,
        env=os.environ | interface,
    )
    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in range(2))

    assert [found.pop("reruns made") for found in (alone, first, second)] == [8, 4, 4]
    assert alone.pop("held") == 1
    assert first.pop("held") == pytest.approx(0.5, abs=0.05) == second.pop("held")
    np.testing.assert_allclose(first["fitted shares"], alone.pop("fitted shares"), atol=0.01)
    assert (
        np.abs(np.concatenate([v.ravel() for k, v in alone.items() if "gradient" in k])).max() > 1
    )
    for name, value in alone.items():
        scale = np.abs(value).max()
        np.testing.assert_allclose(first[name], value, atol=1e-3 * scale + 1e-3, err_msg=name)
    for name, value in first.items():
        np.testing.assert_array_equal(second[name], value, err_msg=name)
