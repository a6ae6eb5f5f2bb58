"""`mx.image`. The expected images were recorded from MXNet 1.9.1, after the same seeds."""

import json
import random
import zlib
from pathlib import Path

import cv2
import numpy as np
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


def encode(extension, picture, *settings):
    return cv2.imencode(extension, picture, settings)[1].tobytes()


@pytest.mark.parametrize(
    "form", [(".jpg",), (".png",), (".bmp",), (".ppm",), (".gif",), (".tif",), (".jp2",), (".webp",), (".webp", 64, 90)]
)
def test_size_of_any_kind_of_image_is_checked_before_it_is_decoded(form, monkeypatch):
    content = encode(form[0], np.full((40, 50, 3), 255, np.uint8), *form[1:])
    assert (image.imdecode(content).asnumpy().min() > 200, image.imdecode(content, 0).shape) == (True, (40, 50, 1))
    monkeypatch.setenv("MXLITE_MAX_IMAGE_PIXELS", "1999")
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(mx.MXNetError, match="too large: it has 50 by 40 pixels.*MXLITE_MAX_IMAGE_PIXELS"):
        image.imdecode(content)


def test_png_decodes_whatever_its_notes(encoded):
    body = b"zTXtHistory\0\0" + zlib.compress(b"edit " * 400_000)
    noted = encoded[:33] + (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) + encoded[33:]
    np.testing.assert_array_equal(image.imdecode(noted).asnumpy(), image.imdecode(encoded).asnumpy())


def test_cut_image_is_named(encoded, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded[:200])
    with pytest.raises(mx.MXNetError, match="a.png is a truncated"):
        image.imread(tmp_path / "a.png")


@pytest.mark.parametrize("progressive", [0, 1])
def test_jpeg_needs_its_pixels_but_not_its_end_marker(progressive):
    noise = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    whole = encode(".jpg", noise, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive)
    for content in (whole[:-2], whole + b"trailer"):
        np.testing.assert_array_equal(image.imdecode(content).asnumpy(), image.imdecode(whole).asnumpy())
    for size in range(len(whole) // 2, len(whole) - 50, 37):
        with pytest.raises(mx.MXNetError, match="truncated"):
            image.imdecode(whole[:size])


def test_size_in_a_jpegs_header_is_checked_against_its_bytes():
    flat = encode(".jpg", np.zeros((2000, 2000), np.uint8), cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    assert image.imdecode(flat, 0).shape == (2000, 2000, 1)
    with pytest.raises(mx.MXNetError, match="cannot hold 9000 by 9000 pixels"):
        image.imdecode(flat.replace((2000).to_bytes(2) * 2, (9000).to_bytes(2) * 2))


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_tiff_of_32_bits_is_refused(dtype):
    with pytest.raises(mx.MXNetError, match=f"{dtype} pixels"):
        image.imdecode(encode(".tif", np.array([[0, 100, 250]], dtype)))


@pytest.mark.parametrize("method", range(5))
def test_resizing_without_opencv_is_within_a_level(method, encoded, monkeypatch):
    expected = image.imresize(image.imdecode(encoded), 7, 17, method).asnumpy().astype(int)
    monkeypatch.setattr(mx.io.pixels, "_has_opencv", lambda: False)
    np.testing.assert_allclose(image.imresize(image.imdecode(encoded), 7, 17, method).asnumpy(), expected, atol=1)


def labels(batches):
    return [label for batch in batches for label in batch.label[0].asnumpy()[: batches.batch_size - batch.pad].tolist()]


def test_subclass_may_replace_each_step():
    class Own(image.ImageIter):
        def next_sample(self):
            if (record := self.imgrec.read()) is None:
                raise StopIteration
            header, content = mx.recordio.unpack(record)
            return [header.label, 1], content

        def check_valid_image(self, data):
            if data.shape[0] == 13:
                raise RuntimeError("unwanted")

        def _batchify(self, batch_data, batch_label, start=0):
            end = super()._batchify(batch_data, batch_label, start)
            batch_label[start:end] *= 2
            return end

    batches = Own(3, (3, 4, 4), path_imgrec=RECORDS)
    batches.provide_label = [("softmax_label", (3, 2))]
    for _ in range(2):
        assert labels(batches) == [[0, 2], [4, 2], [6, 2], [8, 2]]
        batches.reset()


def test_list_replaces_labels_only_beside_an_index(tmp_path):
    (tmp_path / "a.lst").write_text("".join(f"{key}\t{20_000_001 + key}\tx.png\n" for key in range(5)))
    options = {"path_imgrec": RECORDS, "path_imglist": tmp_path / "a.lst", "dtype": "int64"}
    indexed = image.ImageIter(2, (3, 4, 4), path_imgidx=RECORDS.with_suffix(".idx"), **options)
    assert labels(indexed) == list(range(20_000_001, 20_000_006))
    with pytest.warns(UserWarning, match="pass path_imgidx"):
        assert labels(image.ImageIter(2, (3, 4, 4), **options)) == list(range(5))


def test_rewound_pass_rolls_nothing_over():
    batches = image.ImageIter(3, (3, 4, 4), path_imgrec=RECORDS, last_batch_handle="roll_over")
    list(batches)
    mx.io.rewind(batches)
    assert labels(batches) == list(range(5))


def test_state_numbers_the_images_once_an_epoch():
    batches = image.ImageIter(2, (3, 4, 4), path_imgrec=RECORDS, shuffle=True)
    before = batches.get_state()
    served = labels(batches)
    assert batches.get_state()["seq"] is before["seq"]
    batches.reset()
    batches.set_state(before)
    assert labels(batches) == served


def test_slip_beside_aug_list_is_refused():
    with pytest.raises(mx.MXNetError, match="'shufle'"):
        image.ImageIter(2, (3, 4, 4), path_imgrec=RECORDS, aug_list=[], shufle=True)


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
    (tmp_path / "a.png").write_bytes(encode(".png", picture))
    entries = [[2, 5, 1, 0.1, 0.25, 0.5, 0.75, "a.png"]] * 6
    batch = next(image.ImageDetIter(6, (3, 40, 40), imglist=entries, path_root=tmp_path, **options))
    for planes, (label,) in zip(batch.data[0].asnumpy(), batch.label[0].asnumpy()):
        down, across = np.nonzero(planes[0] > 127)
        np.testing.assert_allclose(40 * label[1:], [across.min(), down.min(), across.max() + 1, down.max() + 1], atol=1)


def test_boxes_are_drawn_on_bgr_images(tmp_path):
    (tmp_path / "a.png").write_bytes(encode(".png", np.full((40, 40, 3), (7, 8, 9), np.uint8)))
    batches = image.ImageDetIter(1, (3, 40, 40), imglist=[[2, 5, 1, 0.1, 0.25, 0.5, 0.75, "a.png"]], path_root=tmp_path)
    (drawn,) = batches.draw_next(color=(1, 2, 3), id2labels={1: "a"})
    assert (drawn[30, 12].tolist(), drawn[39, 39].tolist()) == ([1, 2, 3], [7, 8, 9])
