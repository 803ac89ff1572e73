services:
  train:
    image: trainer
    command: python train.py
