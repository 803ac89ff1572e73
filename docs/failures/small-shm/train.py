"""Ordinary batches of images, in a container with Docker's default /dev/shm."""

import time

import torch
from torch.utils.data import DataLoader, Dataset


class Photos(Dataset):
    def __len__(self):
        return 640

    def __getitem__(self, index):
        return torch.ones(3, 224, 224), index


def main():
    steps = 0
    for _ in DataLoader(Photos(), batch_size=32, num_workers=2):
        time.sleep(0.3)
        steps += 1
    print(steps, "batches")


if __name__ == "__main__":
    main()
