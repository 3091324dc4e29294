"""IsletGuard: federated misbehaviour detection for artificial-pancreas controllers."""

import os
from pathlib import Path

# `fl`, `clients`, `server`, `ledger` and `contracts` lie beside this folder in the repository, and links here
# lead to them. Copies that cannot hold links (an sdist, a Flower bundle, Git on Windows) look next door.
if not Path(__file__).with_name("fl").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

# Flower and TensorFlow read these when they are imported, and child processes inherit them.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    KERAS_BACKEND="tensorflow",
    # One seed gives one model hash only while the kernels and their order of summing stay the same.
    TF_ENABLE_ONEDNN_OPTS="0",
    TF_NUM_INTRAOP_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    CUDA_VISIBLE_DEVICES="-1",
)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")
