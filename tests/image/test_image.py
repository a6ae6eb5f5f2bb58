"""`mx.image`. The expected images were recorded from MXNet 1.9.1, after the same seeds."""

import json
import random
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import mxlite as mx
from mxlite import image
from mxlite.gluon.data.vision import transforms

FIXTURES = Path(__file__).parent.parent / "fixtures"
RECORDS = FIXTURES / "images-mxlite-0.1.rec"
COLOURS = {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2, "hue": 0.1, "pca_noise": 0.1}
RECORDED = {
    "imdecode": lambda x: x,
    **{f"imresize{method}": lambda x, method=method: image.imresize(x, 7, 17, method) for method in range(5)},
    "random_size_crop": lambda x: image.random_size_crop(x, (5, 6), 0.3, (0.7, 1.3))[0],
    "copyMakeBorder": lambda x: image.copyMakeBorder(x, 1, 2, 3, 0, type=2),
    "imrotate": lambda x: image.imrotate(transforms.ToTensor()(x), 30, zoom_in=True),
    "ImageIter": lambda x: next(
        image.ImageIter(2, (3, 8, 6), 1, RECORDS, rand_crop=True, rand_mirror=True, mean=True, std=True, **COLOURS)
    ).data[0],
    "transforms": lambda x: transforms.Compose(
        [
            transforms.Resize(10, keep_ratio=True),
            transforms.CenterCrop(9),
            transforms.RandomResizedCrop(6),
            transforms.ToTensor(),
            transforms.Normalize((0.1, 0.2, 0.3), 0.5),
        ]
    )(x),
}


@pytest.fixture
def encoded():
    random.seed(1)
    np.random.seed(1)
    return mx.recordio.unpack(mx.recordio.MXRecordIO(RECORDS, "r").read())[1]


@pytest.mark.parametrize("case", RECORDED)
def test_result_is_mxnets(case, encoded):
    found, expected = RECORDED[case](image.imdecode(encoded)), mx.nd.load(FIXTURES / "images-mxnet-1.9.1.params")[case]
    np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), atol=1e-4, strict=True)


@pytest.mark.parametrize(("mode", "name"), [("L", "a.jpg"), ("CMYK", "a.jpg"), ("RGBA", "a.png"), ("P", "a.gif")])
def test_any_kind_of_image_decodes_to_three_channels_or_one(mode, name, tmp_path):
    PIL.Image.new("RGB", (5, 4), (102, 102, 102)).convert(mode).save(tmp_path / name)
    np.testing.assert_allclose(image.imread(tmp_path / name).asnumpy(), np.full((4, 5, 3), 102), atol=1)
    assert image.imread(tmp_path / name, flag=0).shape == (4, 5, 1)


def test_cut_or_enormous_image_is_named(encoded, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(encoded[:200])
    with pytest.raises(mx.MXNetError, match="a.png is a truncated"):
        image.imread(tmp_path / "a.png")
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 50)
    with pytest.raises(mx.MXNetError, match="too large.*MAX_IMAGE_PIXELS"):
        image.imdecode(encoded)


def test_size_in_a_jpegs_header_is_checked_against_its_bytes(tmp_path):
    PIL.Image.new("L", (2000, 2000)).save(tmp_path / "flat.jpg", progressive=True, optimize=True)
    assert image.imread(tmp_path / "flat.jpg", 0).shape == (2000, 2000, 1)
    enlarged = (tmp_path / "flat.jpg").read_bytes().replace((2000).to_bytes(2) * 2, (9000).to_bytes(2) * 2)
    with pytest.raises(mx.MXNetError, match="cannot hold 9000 by 9000 pixels"):
        image.imdecode(enlarged)


@pytest.mark.parametrize(
    ("handle", "expected"),
    [
        ("pad", [[0, 1, 2], [3, 4, 0]] * 2),
        ("discard", [[0, 1, 2]] * 2),
        ("roll_over", [[0, 1, 2], [3, 4, 0], [1, 2, 3]]),
    ],
)
def test_short_last_batch(handle, expected):
    iterator, found = image.ImageIter(3, (3, 4, 4), path_imgrec=RECORDS, last_batch_handle=handle), []
    for _ in range(2):
        found += [batch.label[0].asnumpy().tolist() for batch in iterator]
        iterator.reset()
    assert found == expected


def test_listed_files_go_through_a_users_augmenters(encoded, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded)
    options = {"imglist": [[3, "a.png"]], "path_root": tmp_path, "aug_list": [lambda picture: picture[:4, :2]]}
    batch = next(image.ImageIter(1, (3, 4, 2), **options))
    assert batch.label[0].asscalar() == 3
    np.testing.assert_array_equal(
        batch.data[0].asnumpy()[0].transpose(1, 2, 0), image.imdecode(encoded).asnumpy()[:4, :2]
    )
    with pytest.raises(mx.MXNetError, match=r"a.png has shape \(3, 4, 2\) after augmentation"):
        next(image.ImageIter(1, (3, 4, 4), **options))


def test_augmenter_describes_itself():
    assert json.loads(image.ResizeAug(9).dumps()) == ["resizeaug", {"size": 9, "interp": 2}]


@pytest.mark.parametrize("options", [{}, {"rand_mirror": True}, {"rand_pad": 1, "pad_val": 0}, {"rand_crop": 1}])
def test_detection_box_stays_on_its_object(options, tmp_path):
    random.seed(0)
    picture = np.zeros((40, 40, 3), np.uint8)
    picture[10:30, 4:20] = 255
    PIL.Image.fromarray(picture).save(tmp_path / "a.png")
    entries = [[2, 5, 1, 0.1, 0.25, 0.5, 0.75, "a.png"]] * 6
    batch = next(image.ImageDetIter(6, (3, 40, 40), imglist=entries, path_root=tmp_path, **options))
    for planes, (label,) in zip(batch.data[0].asnumpy(), batch.label[0].asnumpy()):
        down, across = np.nonzero(planes[0] > 127)
        np.testing.assert_allclose(40 * label[1:], [across.min(), down.min(), across.max() + 1, down.max() + 1], atol=1)
