"""The dataset holds all its frames, and workers start as they do on Windows."""

import numpy as np
from torch.utils.data import DataLoader, Dataset


class Frames(Dataset):
    def __init__(self, path):
        self.frames = np.load(path)

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, index):
        return self.frames[index, :64].copy()


def main():
    loader = DataLoader(Frames("frames.npy"), batch_size=100, num_workers=2, multiprocessing_context="spawn")
    print(sum(1 for _ in loader), "batches")


if __name__ == "__main__":
    main()
