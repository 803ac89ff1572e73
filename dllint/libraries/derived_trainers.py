"""TRL and Sentence Transformers, whose trainers derive from that of transformers."""

from __future__ import annotations

from functools import partial

from dllint.libraries import registry
from dllint.libraries.describe import each, gives
from dllint.simulation import knowledge, trainers

_WITH_REFERENCE = each("trl", "DPOTrainer KTOTrainer")
_OF_SENTENCES = "sentence_transformers.SentenceTransformerTrainer"
_TRAINERS = f"trl.SFTTrainer trl.RewardTrainer {_WITH_REFERENCE} {_OF_SENTENCES}"
_CONFIGS = each("trl", "SFTConfig RewardConfig DPOConfig KTOConfig")
_ARGUMENTS = f"{_CONFIGS} sentence_transformers.SentenceTransformerTrainingArguments"

knowledge.LOADER_SOURCES.update(_TRAINERS.split())
knowledge.SAME_CLASS.update(gives("transformers.Trainer", _TRAINERS))
knowledge.SAME_CLASS.update(gives("transformers.TrainingArguments", _ARGUMENTS))
registry.constructor(_WITH_REFERENCE)(
    partial(trainers.create, positions=("model", "ref_model", "args", "data_collator", "train_dataset", "eval_dataset"))
)
registry.constructor(_OF_SENTENCES)(
    partial(trainers.create, positions=("model", "args", "train_dataset", "eval_dataset"))
)
