"""The peers of the object model: a small CNN, and nearest neighbour."""

import time

import numpy as np
import torch
from torch import nn

from benchmarks.object_scenes import SCENES
from sparsight.objects.matcher.features import EDGE_CHANNELS, make_layer, pooled
from sparsight.objects.pictures import as_bytes


class SmallCnn:
    """Four stride-2 convolutions with batch norm, and a linear head.

    It is trained on every kind of scene that it is tested on, shifts included. Making them is not counted as its time.
    """

    def __init__(self, train, seconds, seed, kinds=tuple(SCENES)):
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        rng, layers = np.random.default_rng(seed), []
        for before, after in zip((1, 16, 32, 64), (16, 32, 64, 64), strict=True):
            layers += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        self.net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, 20)).to(memory_format=torch.channels_last)
        optimiser, spent = torch.optim.AdamW(self.net.parameters(), 3e-3), 0.0
        while spent < seconds:
            rows = rng.integers(len(train.labels), size=32)
            batch = np.array([SCENES[kinds[rng.integers(len(kinds))]](train, row, rng) for row in rows], np.float32)
            start = time.process_time()
            optimiser.param_groups[0]["lr"] = 3e-3 * min(1, 2 * (1 - spent / seconds))
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                self.net(torch.from_numpy(batch[:, None])), torch.from_numpy(train.labels[rows])
            ).backward()
            optimiser.step()
            spent += time.process_time() - start
        self.net.eval()

    def predict(self, images):
        with torch.no_grad():
            batches = torch.from_numpy(np.asarray(images, np.float32)[:, None]).split(64)
            return torch.cat([self.net(batch).argmax(1) for batch in batches]).numpy()


class NearestNeighbour:
    """By cosine on the pooled edge descriptors that the matcher starts from."""

    def __init__(self, train):
        self.labels, self.stored = train.labels, self._features(train.images)

    @staticmethod
    def _features(images):
        features = np.array([pooled(make_layer(as_bytes(image)), EDGE_CHANNELS).ravel() for image in images])
        return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)

    def predict(self, images):
        return self.labels[(self._features(images) @ self.stored.T).argmax(axis=1)]
