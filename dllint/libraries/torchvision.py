"""torchvision."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.torch.tensors import tensor_function
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Factory, Handle

_TRANSFORMS = "transform target_transform"
_LABELLED = "ImageFolder DatasetFolder ImageNet MNIST FashionMNIST KMNIST CIFAR SVHN STL10 Food101 Flowers102"
# Listed for the sake of `from torchvision.transforms import *`.
_PLAIN_TRANSFORMS = """ToTensor PILToTensor ConvertImageDtype ToPILImage Normalize Resize CenterCrop Pad RandomCrop
    RandomHorizontalFlip RandomVerticalFlip RandomResizedCrop FiveCrop TenCrop LinearTransformation ColorJitter
    RandomRotation RandomAffine Grayscale RandomGrayscale RandomPerspective RandomErasing GaussianBlur RandomInvert
    RandomPosterize RandomSolarize RandomAdjustSharpness RandomAutocontrast RandomEqualize ElasticTransform"""
_VIDEO = Factory((), defaults={"num_workers": 1}, starts_at_once=True, no_processes_with="_precomputed_metadata")

knowledge.PICKLABLE_LIBRARIES.add("torchvision")
describe.dataset_library("torchvision")
knowledge.DATASET_PACKAGES.append("torchvision.datasets.")
knowledge.PAIR_DATASETS.extend(each("torchvision.datasets", _LABELLED).split())
knowledge.SPLIT_LENGTHS.update(dict.fromkeys(each("torchvision", "CIFAR10 CIFAR100").split(), (50_000, 10_000)))
knowledge.SPLIT_LENGTHS.update(
    dict.fromkeys(each("torchvision", "MNIST FashionMNIST KMNIST").split(), (60_000, 10_000))
)
knowledge.NOT_KEPT.add("is_valid_file")
describe.keeping_package("torchvision.transforms torchvision.datasets")
describe.wrapper("torchvision.ImageFolder", f"root {_TRANSFORMS} loader is_valid_file")
describe.wrapper("torchvision.DatasetFolder", f"root loader extensions {_TRANSFORMS} is_valid_file")
describe.wrapper("torchvision.VisionDataset", f"root transforms {_TRANSFORMS}")
describe.wrapper(each("torchvision", "CocoDetection CocoCaptions"), f"root annFile {_TRANSFORMS} transforms")
describe.wrapper(each("torchvision", "MNIST FashionMNIST KMNIST CIFAR10 CIFAR100 USPS"), f"root train {_TRANSFORMS}")
describe.wrapper(each("torchvision", "SVHN Food101 Flowers102 GTSRB StanfordCars PCAM"), f"root split {_TRANSFORMS}")
describe.wrapper(each("torchvision", "Caltech256 EuroSAT SUN397"), f"root {_TRANSFORMS}")
describe.wrapper(each("torchvision", "Compose RandomApply RandomChoice RandomOrder"), "transforms")
describe.wrapper("torchvision.Lambda", "lambd")
describe.wrapper(each("torchvision", _PLAIN_TRANSFORMS))
describe.wrapper("torchvision.LSUN", f"root classes {_TRANSFORMS}")
describe.unpicklable_if_named(
    "wrapper",
    each("torchvision.datasets", "LSUN LSUNClass lsun.LSUN lsun.LSUNClass"),
    Handle(
        "an LSUN dataset's LMDB environment", remedy="wrap it in a dataset that builds it on first use in each process"
    ),
)
describe.loader("torchvision.VideoClips", _VIDEO._replace(defaults={}))
describe.loader(each("torchvision", "Kinetics UCF101 HMDB51"), _VIDEO)
describe.reads("tensor", "torchvision.io.read_image torchvision.io.decode_image")
registry.function("torchvision.transforms.functional.*")(tensor_function)
knowledge.RANDOM_TRANSFORMS.extend(
    f"torchvision.{start}" for start in "Rand ColorJitter AutoAugment TrivialAugment AugMix GaussianNoise".split()
)
knowledge.SUBMODULES.update(each("torchvision", "transforms transforms.functional transforms.v2").split())
