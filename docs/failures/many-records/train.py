"""Each spawned worker is sent its own copy of the annotations."""

import json

import torch
from torch.utils.data import DataLoader, Dataset


class Outlines(Dataset):
    def __init__(self, path):
        with open(path) as file:
            self.annotations = json.load(file)

    def __len__(self):
        return len(self.annotations)

    def __getitem__(self, index):
        return torch.tensor(self.annotations[index]["outline"])


def main():
    loader = DataLoader(Outlines("annotations.json"), batch_size=1000, num_workers=4, multiprocessing_context="spawn")
    print(sum(1 for _ in loader), "batches")


if __name__ == "__main__":
    main()
