import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as our kernels are imported


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests' problems are too small to gain from threads, and lose much on a busy machine."""
    torch.set_num_threads(1)
