"""The report's glucose trace: the exported detector at work on a simulated person outside the run.

No device's readings are shown, since the report is for anyone's eyes.
"""

import numpy as np

from clients.loop import start_loop
from clients.patients import patient_name
from clients.traces import trace_frame
from fl.detector import Detector
from fl.dosing import Therapy
from fl.paper.features import PaperFeatures
from fl.paper.tampering import FEATURES, tamper
from fl.seeds import stream
from fl.signals import STEPS_PER_DAY
from isletguard.folder import RunFolder
from isletguard.settings import Settings
from ledger.files import write_atomic


def write_example(settings: Settings, folder: RunFolder) -> None:
    loop = start_loop([patient_name(settings.clients)], settings.conditions, 3, settings.seed, "example")
    loop.advance()
    history, shown = slice(2 * STEPS_PER_DAY), slice(2 * STEPS_PER_DAY + 72, 2 * STEPS_PER_DAY + 216)
    therapy = Therapy(loop.therapy.basal_u[0], loop.therapy.carbs_g_per_u[0])
    features = PaperFeatures(settings.detector.window, loop.seen[0, history], therapy)
    signals, changed = tamper(loop.seen[0], stream(settings.seed, "example"))
    models = Detector.load(folder.detector).models()
    errors = features.errors(signals, features.forecast_mg_dl(signals, models.estimator))
    columns = {
        "true_glucose_mg_dl": loop.blood_mg_dl[0].round(1),
        "attack": np.array([*FEATURES, ""])[changed],
        "alert": (models.classifier(features.classifier_windows(errors))[:, 0] > models.threshold).astype(
            int
        ),
    }
    write_atomic(
        folder.example, trace_frame(signals, columns)[shown].to_csv(index=False).encode(), public=True
    )
