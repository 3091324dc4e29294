"""A Keras model of your own, as the detector's second tier.

From the shell, in this folder: isletguard run --classifier model:small_cnn
"""

import keras

from isletguard import api


def small_cnn(shape):
    """Map a window of `shape.steps` by `shape.features` to `shape.outputs` numbers, here one logit."""
    return keras.Sequential(
        [
            keras.Input((shape.steps, shape.features)),
            keras.layers.Conv1D(16, 3, use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.Flatten(),
            keras.layers.Dropout(0.1),
            keras.layers.Dense(shape.outputs),
        ]
    )


if __name__ == "__main__":
    run = api.run(classifier=small_cnn, clients=3, rounds=3, design="paper", data_scale=0.25, claim=False)
    scores = run.summary.classifier
    print(f"F1 is {scores.before_export.f1:.2f}, and {scores.f1:.2f} after the export to LiteRT.")
