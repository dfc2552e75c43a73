"""Jobs, and the identity that decides whether one has to run again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from grovebench.data.hashing import digest
from grovebench.data.table import Table
from grovebench.planning.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What all the jobs of one command share. `metrics` names a metric for each problem."""

    seed: int
    threads: int
    time_limit: float
    memory_limit: int
    metrics: Mapping[str, str]
    devices: tuple[str, ...]
    folds: int | None

    def variant(self, recipe: Recipe, problem: str) -> str:
        """All that a model's results must share to stand in one row of a board."""
        return digest(recipe.hash, self.seed, self.threads, self.time_limit, self.metrics[problem])

    def devices_for(self, recipe: Recipe) -> list[str]:
        """A model with no GPU code runs once, on the CPU, whatever was asked for."""
        return [device for device in self.devices if device in recipe.model.devices] or ["cpu"]


@dataclass(frozen=True, kw_only=True)
class TaskSummary:
    """What planning keeps of a task once its table is let go."""

    reference: str
    name: str
    problem: str
    data_hash: str
    shape: tuple[int, ...] | None
    split_hashes: tuple[str, ...]
    origin: str
    work_a_row: int

    @classmethod
    def of(cls, table: Table, reference: str, name: str) -> "TaskSummary":
        return cls(
            reference=reference,
            name=name,
            problem=table.problem,
            data_hash=table.hash,
            shape=table.shape,
            split_hashes=tuple(split.hash for split in table.splits),
            origin=table.origin,
            work_a_row=table.features.shape[1] * max(1, len(table.classes) - 1),
        )

    @cached_property
    def identity(self) -> str:
        return digest(self.reference, self.problem, self.data_hash, self.shape, self.split_hashes)


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    """One model on one split of one task on one device."""

    id: str
    variant: str
    task: TaskSummary
    recipe: Recipe
    device: str
    split_index: int
    repeat: int
    fold: int
    n_train: int
    n_test: int
    seed: int

    @property
    def why_unsupported(self) -> str | None:
        return self.recipe.why_unsupported(self.task.problem, self.device)


def jobs_of(
    task: TaskSummary, table: Table, recipes: Sequence[Recipe], settings: Settings
) -> Iterator[Job]:
    variants = [settings.variant(recipe, task.problem) for recipe in recipes]
    uses: Counter[str] = Counter()
    for index, split in enumerate(table.splits[: settings.folds]):
        # 31 bits, which every library takes as a seed. A split that is repeated gets a new one.
        seed = (int(digest(settings.seed, split.hash), 16) + uses[split.hash]) % 2**31
        uses[split.hash] += 1
        for recipe, variant in zip(recipes, variants, strict=True):
            for device in settings.devices_for(recipe):
                yield Job(
                    id=digest(task.identity, index, recipe.label, variant, device),
                    variant=variant,
                    task=task,
                    recipe=recipe,
                    device=device,
                    split_index=index,
                    repeat=split.repeat,
                    fold=split.fold,
                    n_train=len(split.train),
                    n_test=len(split.test),
                    seed=seed,
                )
