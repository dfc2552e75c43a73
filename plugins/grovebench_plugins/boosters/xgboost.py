"""XGBoost."""

import json
from collections.abc import Callable

import xgboost

import grovebench
from grovebench_plugins.boosters.early_stopping import MOST_ROUNDS, Dataset, EarlyStopped


class _StopInTime(xgboost.callback.TrainingCallback):
    def __init__(self, out_of_time: Callable[[], bool]) -> None:
        super().__init__()
        self._out_of_time = out_of_time

    def after_iteration(self, model: object, epoch: int, evals_log: object) -> bool:
        return self._out_of_time()


class XGBoost(EarlyStopped):
    def __init__(self, context: grovebench.Context, seconds: float) -> None:
        kind = xgboost.XGBRegressor if context.n_classes is None else xgboost.XGBClassifier
        booster = kind(
            n_estimators=MOST_ROUNDS,
            enable_categorical=True,
            device=context.device,
            n_jobs=context.threads,
            random_state=context.seed,
        )
        super().__init__(booster, context, seconds)

    def _boost(self, learning: Dataset, stopping: Dataset, out_of_time: Callable[[], bool]) -> None:
        categorical = set(self.context.categorical)
        self.booster.set_params(
            feature_types=[
                "c" if at in categorical else "q" for at in range(learning.table.shape[1])
            ],
            early_stopping_rounds=self.patience,
            callbacks=[_StopInTime(out_of_time)],
        )
        self.booster.fit(*learning, eval_set=[stopping], verbose=False)
        # Without a GPU that it can use, it only warns, and the CPU's time would pass as the GPU's.
        settings = json.loads(self.booster.get_booster().save_config())["learner"]["generic_param"]
        if not settings["device"].startswith(self.context.device):
            raise RuntimeError(f"XGBoost ran on {settings['device']}, not {self.context.device}")

    def _history(self) -> tuple[dict[str, list[float]], int]:
        return self.booster.evals_result()["validation_0"], self.booster.best_iteration + 1
