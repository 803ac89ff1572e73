"""Batches are shared through named files, which a killed run leaves behind."""

import os
import signal
import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

torch.multiprocessing.set_sharing_strategy("file_system")


def main():
    steps = 0
    for _ in DataLoader(TensorDataset(torch.ones(64, 8)), batch_size=8, num_workers=2):
        steps += 1
        if "--get-killed" in sys.argv:
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)
    print(steps, "batches")


if __name__ == "__main__":
    main()
