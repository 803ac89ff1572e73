"""One damaged record asks for an array that no machine can hold."""

import numpy as np
from torch.utils.data import DataLoader, Dataset


class Masks(Dataset):
    def __init__(self, sides):
        self.sides = sides

    def __len__(self):
        return len(self.sides)

    def __getitem__(self, index):
        side = self.sides[index]
        return np.zeros((side, side)).shape[0]


def main():
    with open("sides.txt") as file:
        sides = [int(line) for line in file]
    print(sum(1 for _ in DataLoader(Masks(sides), num_workers=2, timeout=5)), "batches")


if __name__ == "__main__":
    main()
