"""A model and a loop that keep the GPU idle in the way that the first argument names."""

import gc
import sys
import time

from cuda_api import driver, launch, stream
from torch.autograd import run_backward
from torch.utils.data import load


class Linear:
    def __call__(self):
        driver.cuLaunchKernel(*launch)  # linear


class Layer:
    def __init__(self):
        self.up, self.down = Linear(), Linear()

    def __call__(self):
        self.up()
        driver.cuLaunchKernel(*launch)  # activation
        self.down()


class Model:
    def __init__(self):
        self.layers, self.head = [Layer() for _ in range(3)], Linear()

    def __call__(self):
        for layer in self.layers:
            layer()
        self.head()


def read_sample():
    time.sleep(0.06)


fault, model = sys.argv[1], Model()
heap = [[number] for number in range(400_000 * (fault == "collection"))]
for _ in range(40 * (fault == "start-up")):
    driver.cuStreamSynchronize(stream)  # start-up
for step in range(16):
    if fault == "code" or (fault == "stall" and step == 9):
        time.sleep(0.06 if fault == "code" else 0.3)  # code
    if fault == "loader":
        load(read_sample)  # loader
    if fault == "collection":
        gc.collect()  # collection
    model()
    if fault == "backward":
        run_backward(driver.cuLaunchKernel, launch)  # backward
    driver.cuStreamSynchronize(stream)  # wait
