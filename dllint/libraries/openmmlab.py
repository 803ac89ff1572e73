"""mmengine, mmcv and the libraries built on them."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation import knowledge

describe.dataset_library("mmengine", "prepare_data get_data_info")
describe.dataset_library("mmdet", "prepare_train_img prepare_train_data get_data_info")
describe.dataset_library("mmseg", "prepare_train_img get_data_info")
describe.dataset_library("mmdet3d", "prepare_train_data get_data_info")
knowledge.DATASET_REGISTRIES.update(("DATASETS", "DATASET_REGISTRY", "register_dataset"))
describe.reads("array", "mmcv.imread")
describe.reads("records", "mmcv.load mmengine.load")
