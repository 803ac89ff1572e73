"""Turns off experiment trackers, so that a probe makes no run in the user's account."""

from __future__ import annotations

import os
import pathlib
from typing import Any

from .patching import intercept
from .system import work_file


def turn_off() -> None:
    """Code can override the environment, so the calls that do are intercepted too."""
    mlflow_store = pathlib.Path(work_file("mlruns")).as_uri()
    os.environ.update(
        WANDB_MODE="disabled",
        WANDB_ERROR_REPORTING="false",
        MLFLOW_TRACKING_URI=mlflow_store,
        MLFLOW_ALLOW_FILE_STORE="true",
        MLFLOW_DISABLE_TELEMETRY="true",
        CLEARML_OFFLINE_MODE="1",
        NEPTUNE_MODE="debug",
        COMET_START_ONLINE="0",
    )

    def with_options(**forced: Any) -> Any:
        return lambda real, *arguments, **options: real(*arguments, **{**options, **forced})

    def local_mlflow_store(real: Any, *arguments: Any, **options: Any) -> Any:
        return real(mlflow_store)

    intercept("wandb", "init", with_options(mode="disabled"))
    intercept("wandb", "login", lambda real, *arguments, **options: True)
    for name in ("set_tracking_uri", "_resolve_tracking_uri"):
        intercept("mlflow.tracking._tracking_service.utils", name, local_mlflow_store)
    intercept("neptune", "Run.__init__", with_options(mode="debug"))
    intercept("comet_ml", "start", with_options(online=False))
    intercept("comet_ml", "Experiment.__init__", with_options(disabled=True))
