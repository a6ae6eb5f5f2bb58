"""ImageRecordIter and ImageDetRecordIter. The expected batches were recorded from MXNet 1.9.1."""

import struct
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx

FIXTURES = Path(__file__).parent.parent / "fixtures"
RECORDS, INDEX = FIXTURES / "images-mxlite-0.1.rec", FIXTURES / "images-mxlite-0.1.idx"
RECORDED = {
    "crop": {},
    "resize": {"resize": 10},
    "cubic": {"resize": 10, "inter_method": 2},
    "area": {"resize": 10, "inter_method": 3},
    "nearest": {"resize": 10, "inter_method": 0},
    "grow": {"data_shape": (3, 20, 8)},
    "pad": {"pad": 3, "fill_value": 7, "data_shape": (3, 18, 8)},
    "square": {"min_crop_size": 11, "max_crop_size": 11},
    "mirror": {"mirror": True},
    "normalize": {"mean_r": 100, "std_g": 4, "scale": 0.5},
    "rotate": {"rotate": 30},
}
RANDOM = [
    {"rand_crop": True},
    {"rand_mirror": True},
    {"random_resized_crop": True, "min_random_area": 0.3, "max_aspect_ratio": 0.25},
    {"max_rotate_angle": 20},
    {"max_shear_ratio": 0.3},
    {"min_random_scale": 0.7},
    {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4},
    {"random_h": 30, "random_s": 40, "random_l": 40},
    {"pca_noise": 0.5},
    {"max_random_contrast": 0.3, "max_random_illumination": 10},
]


def iterator(**options):
    return mx.io.ImageRecordIter(**{"path_imgrec": RECORDS, "data_shape": (3, 8, 6), "batch_size": 2, **options})


def first(**options):
    return next(iterator(**options)).data[0].asnumpy()


def labels(batches):
    return [label for batch in batches for label in batch.label[0].asnumpy()[: 2 - batch.pad].tolist()]


@pytest.mark.parametrize("case", RECORDED)
def test_batch_is_mxnets(case):
    expected = mx.nd.load(FIXTURES / "images-mxnet-1.9.1.params")[case].asnumpy()
    # Older versions of OpenCV round a warp's positions to 1/32 of a pixel, which shows on noise.
    np.testing.assert_allclose(first(**RECORDED[case]), expected, atol=4 * (case == "rotate"))


@pytest.mark.parametrize("options", RANDOM, ids=lambda options: next(iter(options)))
def test_augmentation_follows_the_seed_and_not_the_threads(options):
    one = first(**options, batch_size=5, preprocess_threads=1)
    np.testing.assert_array_equal(one, first(**options, batch_size=5, preprocess_threads=3))
    assert (one != first(**options, batch_size=5, seed=1)).any()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("stored", [1, 3, 4])
def test_any_image_gives_the_channels_that_are_asked_for(stored, channels, tmp_path):
    with mx.recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
        file.write(mx.recordio.pack_img((0, 0, 0, 0), np.full((2, 2, stored), 9 * 257, np.uint16), 3, ".png"))
    found = first(path_imgrec=tmp_path / "a.rec", data_shape=(channels, 2, 2))[0, :, 0, 0]
    assert found.tolist() == [9, 9, 9, 9 if stored == 4 else 255][:channels]


def test_exif_turns_records_but_not_what_imdecode_gives(tmp_path):
    picture = np.zeros((16, 16, 3), np.uint8)
    picture[:8, :8] = 255
    jpeg = mx.recordio.unpack(mx.recordio.pack_img((0, 0, 0, 0), picture))[1]
    note = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 274, 3, 1, 3, 0, 0)
    jpeg = jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(note) + 2) + note + jpeg[2:]
    with mx.recordio.MXRecordIO(tmp_path / "a.rec", "w") as file:
        file.write(mx.recordio.pack((0, 0, 0, 0), jpeg))
    assert first(path_imgrec=tmp_path / "a.rec", data_shape=(3, 16, 16))[0, 0, 12, 12] > 250
    assert mx.image.imdecode(jpeg).asnumpy()[12, 12, 0] < 5


def test_records_keep_16_bits_or_refuse_them():
    depth = (np.arange(30) * 1000).astype(np.uint16).reshape(2, 5, 3)
    found = mx.recordio.unpack_img(mx.recordio.pack_img((0, 0, 0, 0), depth, 3, ".png"))[1]
    np.testing.assert_array_equal(found, depth, strict=True)
    with pytest.raises(mx.MXNetError, match="reach 29000, but would be stored in 8 bits"):
        mx.recordio.pack_img((0, 0, 0, 0), depth)


def test_get_methods_give_arrays():
    batches = iterator()
    assert batches.iter_next()
    assert (batches.getdata()[0].shape, batches.getlabel().asnumpy().tolist()) == ((3, 8, 6), [0, 1])


@pytest.mark.parametrize("index", ["", INDEX])
def test_shuffled_parts_share_out_every_image_once(index):
    parts = [iterator(path_imgidx=index, num_parts=2, part_index=part, shuffle=True) for part in range(2)]
    assert sorted(labels(parts[0]) + labels(parts[1])) == [0, 1, 2, 3, 4]


def test_list_replaces_the_labels(tmp_path):
    (tmp_path / "a.lst").write_text("".join(f"{key}\t{key}\t9\tunused.png\n" for key in range(5)))
    assert labels(iterator(path_imglist=tmp_path / "a.lst", label_width=2)) == [[key, 9] for key in range(5)]


def test_absent_mean_image_is_computed_and_saved(tmp_path):
    plain = first(batch_size=5)
    np.testing.assert_allclose(first(batch_size=5, mean_img=tmp_path / "mean"), plain - plain.mean(0), atol=1e-4)
    np.testing.assert_allclose(mx.nd.load(tmp_path / "mean")["mean_img"].asnumpy(), plain.mean(0), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data_shape": (8, 8, 3)}, "channels, height, width"),
        ({"label_width": 2}, "byte 0 of .*rec has 1 labels"),
        ({"dtype": "uint8", "mean_r": 1}, "cannot normalize"),
        ({"dtype": "uint8", "max_random_contrast": 0.5}, "cannot change uint8"),
        ({"num_parts": 2, "part_index": 2}, "part_index"),
        ({"min_crop_size": 9, "max_crop_size": 8}, "min_crop_size=9 is above"),
    ],
)
def test_mistaken_argument_is_named(options, message):
    with pytest.raises(mx.MXNetError, match=message):
        first(**options)


@pytest.mark.parametrize(
    "options",
    [{}, {"rand_mirror_prob": 1}, {"rand_pad_prob": 1, "max_pad_scale": 2, "fill_value": 0}]
    + [{"rand_crop_prob": 1, "min_crop_scales": (0.5,)}],
)
def test_detection_box_stays_on_its_object(options, tmp_path):
    picture = np.zeros((40, 40, 3))
    picture[10:30, 4:20] = 255
    with mx.recordio.MXRecordIO(tmp_path / "d.rec", "w") as file:
        file.write(mx.recordio.pack_img((0, [2, 5, 1, 0.1, 0.25, 0.5, 0.75], 0, 0), picture, 3, ".png"))
    batch = next(
        mx.io.ImageDetRecordIter(path_imgrec=tmp_path / "d.rec", data_shape=(3, 40, 40), batch_size=4, **options)
    )
    for planes, label in zip(batch.data[0].asnumpy(), batch.label[0].asnumpy()):
        down, across = np.nonzero(planes[0] > 127)
        assert label[:7].tolist() == [3, 40, 40, 7, 2, 5, 1]
        np.testing.assert_allclose(40 * label[7:], [across.min(), down.min(), across.max() + 1, down.max() + 1], atol=2)
