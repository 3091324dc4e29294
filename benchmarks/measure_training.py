"""Measures federated training's speed, beside Flower clients that call Keras's `fit`.

    python -m benchmarks.measure_training

Both train the paper's estimator for 20 rounds of FedAvg on the in-process grid, with the same five
devices' examples, epochs and batch size. Building and compiling are timed; imports and simulation are not.
"""

import time
from collections.abc import Callable
from functools import cache

import keras
import numpy as np
from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg

from benchmarks.markdown_tables import print_markdown
from isletguard.clients.population import for_paper
from isletguard.core.seeds import stream
from isletguard.fl.detectors.paper.dataset import PaperDataset
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import Examples
from isletguard.fl.messages import SAMPLES
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import build, initial_weights, trainer
from isletguard.flower.local_grid import LocalGrid
from isletguard.flower.weight_records import record_of, weights_of
from isletguard.simulator.conditions import LABORATORY

DESIGN, ROUNDS, DEVICES = PaperSpec(), 20, 5
SHAPE, SCHEDULE = DESIGN.architecture(Tier.ESTIMATOR), DESIGN.schedule(Tier.ESTIMATOR)
Train = Callable[[int, Weights, Examples], Weights]


def ours(device: int, weights: Weights, examples: Examples) -> Weights:
    """Train by IsletGuard's own loop."""
    return trainer(SHAPE).train(weights, examples, SCHEDULE, 0, stream(0, device))


@cache
def compiled(_device: int) -> keras.Model:
    """Build and compile a Keras model, once for each device."""
    model = build(SHAPE)
    model.compile(keras.optimizers.AdamW(SCHEDULE.learning_rate, SCHEDULE.weight_decay), "mse")
    return model


def fitting(device: int, weights: Weights, examples: Examples) -> Weights:
    """Train by Keras's `fit`."""
    model = compiled(device)
    model.set_weights([weights[variable.path] for variable in model.weights])
    model.fit(examples.windows, examples.targets, SCHEDULE.batch_size, int(SCHEDULE.epochs), verbose=0)
    return {variable.path: variable.numpy() for variable in model.weights}


def federate(train: Train, data: list[Examples]) -> Weights:
    """Run FedAvg on the in-process grid, and return the final weights."""
    client, server, results = ClientApp(), ServerApp(), []

    @client.train()
    def answer(message: Message, context: Context) -> Message:
        device = int(context.node_config["device"])
        weights = train(device, weights_of(message.content.array_records["arrays"]), data[device])
        metrics = MetricRecord({SAMPLES: len(data[device])})
        return Message(RecordDict({"arrays": record_of(weights), "metrics": metrics}), reply_to=message)

    @server.main()
    def lead(grid: Grid, _: Context) -> None:
        start = record_of(initial_weights(SHAPE, stream(0, "initial")))
        results.append(FedAvg(fraction_evaluate=0).start(grid, start, ROUNDS).arrays)

    LocalGrid(client, [{"device": device} for device in range(DEVICES)]).serve(server)
    return weights_of(results[0])


def main() -> None:
    data = []
    for each in for_paper(dict.fromkeys(range(DEVICES), 1.0), LABORATORY, 0):
        dataset = PaperDataset(DESIGN, each.profile.cut(each.signals), each.profile.therapy, 0)
        examples = dataset.training(None, stream(0))
        data.append(examples[np.isfinite(examples.targets[:, 0])])
    rows, pooled = [], Examples.joined(data)
    for name, train in {"IsletGuard": ours, "A Keras model that is built once, with `fit`": fitting}.items():
        started, used = time.perf_counter(), time.process_time()
        weights = federate(train, data)
        wall_s, cpu_s = time.perf_counter() - started, time.process_time() - used
        loss = np.mean((trainer(SHAPE).predict(weights, pooled.windows) - pooled.targets) ** 2)
        rows.append([name, f"{wall_s:.1f}", f"{cpu_s:.1f}", f"{loss:.3f}"])
    print_markdown("training", ["Client", "Time, s", "CPU time, s", "Training loss"], rows)


if __name__ == "__main__":
    main()
