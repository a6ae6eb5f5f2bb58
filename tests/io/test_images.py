"""ImageRecordIter and ImageDetRecordIter. The expected batches were recorded from MXNet 1.9.1."""

import io
from pathlib import Path

import numpy as np
import pytest

import mxlite as mx
from mxlite.formats import images
from mxlite.io import pixels
from mxlite.ops import resampling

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
    # OpenCV rounds a warp's positions to 1/32 of a pixel, which shows on noise. Averages can round either way.
    np.testing.assert_allclose(first(**RECORDED[case]), expected, atol={"rotate": 6, "area": 1}.get(case, 0))


@pytest.mark.parametrize("options", RANDOM, ids=lambda options: next(iter(options)))
def test_augmentation_follows_the_seed_and_not_the_threads(options):
    one = first(**options, batch_size=5, preprocess_threads=1)
    np.testing.assert_array_equal(one, first(**options, batch_size=5, preprocess_threads=3))
    assert (one != first(**options, batch_size=5, seed=1)).any()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("size", [(3, 2), (17, 9), (50, 45)])
def test_fast_bilinear_gives_the_bytes_of_the_operator(channels, size):
    image = np.random.default_rng(0).integers(0, 256, (30, 20, channels), np.uint8)
    box, part = pixels.Box(3, 5, 15, 24), pixels.Box(1, 1, size[0] - 1, size[1] - 1)
    expected = pixels.crop(resampling.resize(pixels.crop(image, box), *size), part)
    for source in (image, images.Unread(images.encode(image, ".png", 1), channels, "noise")):
        np.testing.assert_array_equal(pixels.resize_box(source, box, *size, 1, None, part), expected)
        rough = pixels.crop(pixels.rough_bilinear(source, box, *size), part)
        np.testing.assert_allclose(rough.astype(int), expected, atol=2)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_blocks": 2}, {"progressive": True}]
)
def test_jpeg_decoded_in_part_has_the_rows_of_the_whole(options, channels):
    stream = io.BytesIO()
    images.from_pixels(np.random.default_rng(0).integers(0, 256, (51, 21, 3), np.uint8)).save(stream, "JPEG", **options)
    whole, reused = images.decode(stream.getvalue(), channels, ""), images.Unread(stream.getvalue(), channels, "")
    for bottom in range(1, 52):
        for image in (images.Unread(stream.getvalue(), channels, ""), reused):
            np.testing.assert_array_equal(image[:bottom, 2:], whole[:bottom, 2:], strict=True)


@pytest.mark.parametrize("index", ["", INDEX])
def test_shuffled_parts_share_out_every_image_once(index):
    parts = [iterator(path_imgidx=index, num_parts=2, part_index=part, shuffle=True) for part in range(2)]
    assert sorted(labels(parts[0]) + labels(parts[1])) == [0, 1, 2, 3, 4]


def test_list_replaces_the_labels(tmp_path):
    (tmp_path / "a.lst").write_text("".join(f"{key}\t{key}\t9\tunused.png\n" for key in range(5)))
    assert labels(iterator(path_imglist=tmp_path / "a.lst", label_width=2)) == [[key, 9] for key in range(5)]


def test_jitter_that_integer_pixels_cannot_take_gets_a_warning():
    with pytest.warns(UserWarning, match="max_random_contrast .* no effect on uint8"):
        assert (first(dtype="uint8", max_random_contrast=0.5) == first(dtype="uint8")).all()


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
