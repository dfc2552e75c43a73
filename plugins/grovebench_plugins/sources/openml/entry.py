"""A task as the bytes of a cache entry: a zip of Parquet, NumPy and JSON, with no pickle."""

import io
import json
import zipfile

import numpy as np
import pandas as pd

import grovebench


def pack(task: grovebench.Task) -> bytes:
    splits = task.splits or ()
    facts = {
        "problem": task.problem,
        "origin": task.origin,
        "splits": [[split.repeat, split.fold] for split in splits],
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("facts.json", json.dumps(facts))
        for name, table in (
            ("features", task.features),
            ("target", pd.DataFrame({"y": task.target})),
        ):
            archive.writestr(f"{name}.parquet", table.to_parquet(index=False), zipfile.ZIP_STORED)
        for at, split in enumerate(splits):
            archive.writestr(f"train-{at}.int32", np.asarray(split.train, dtype="<i4").tobytes())
            archive.writestr(f"test-{at}.int32", np.asarray(split.test, dtype="<i4").tobytes())
    return content.getvalue()


def unpack(content: bytes) -> grovebench.Task:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def table(name: str) -> pd.DataFrame:
            # One thread, since jobs may be on the clock on the other cores.
            return pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet")), use_threads=False)

        facts = json.loads(archive.read("facts.json"))
        splits = [
            grovebench.Split(
                train=np.frombuffer(archive.read(f"train-{at}.int32"), "<i4"),
                test=np.frombuffer(archive.read(f"test-{at}.int32"), "<i4"),
                repeat=repeat,
                fold=fold,
            )
            for at, (repeat, fold) in enumerate(facts["splits"])
        ]
        return grovebench.Task(
            features=table("features"),
            target=table("target")["y"],
            problem=facts["problem"],
            splits=splits or None,
            origin=facts["origin"],
        )
