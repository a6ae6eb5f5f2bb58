"""A GluonTS user's program. It knows nothing of mxlite, and runs on MXNet too."""

import json
import sys
import time
from pathlib import Path

import mxnet as mx
import numpy as np
from gluonts.dataset.common import ListDataset
from gluonts.model.predictor import Predictor
from gluonts.mx import DeepAREstimator, SimpleFeedForwardEstimator, Trainer

DAY, DAYS, SERIES = 24, 14, 8


def mean_forecasts(predictor, data):
    mx.random.seed(1)
    return np.array([forecast.mean for forecast in predictor.predict(data)])


def main(name, folder):
    np.random.seed(0)
    mx.random.seed(0)
    phases = np.random.uniform(0, 2 * np.pi, (SERIES, 1))
    waves = 10 + 5 * np.sin(2 * np.pi * np.arange(DAYS * DAY) / DAY + phases)
    waves += np.random.normal(0, 0.3, waves.shape)
    data = ListDataset([{"start": "2021-01-01", "target": wave[:-DAY]} for wave in waves], freq="h")

    trainer = Trainer(epochs=3, num_batches_per_epoch=40, learning_rate=0.005)
    if name == "DeepAR":
        estimator = DeepAREstimator(freq="h", prediction_length=DAY, trainer=trainer)
    else:
        estimator = SimpleFeedForwardEstimator(prediction_length=DAY, trainer=trainer)
    started = time.perf_counter()
    predictor = estimator.train(data)
    trained = time.perf_counter()
    predictor.serialize(folder)
    restored = mean_forecasts(Predictor.deserialize(folder), data)
    report = {
        "library": mx.__name__,
        "error": float(np.abs(restored - waves[:, -DAY:]).mean()),
        "train_seconds": trained - started,
        "forecast_seconds": time.perf_counter() - trained,
        "change_on_reload": float(np.abs(restored - mean_forecasts(predictor, data)).max()),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
