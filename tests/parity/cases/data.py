"""Reading data from files: mx.io iterators, mx.recordio and mx.image."""

import struct
import zlib
from pathlib import Path

import numpy as np

RECORD_MAGIC = struct.pack("<I", 0xCED7230A)


def pixels(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape).astype("uint8")


def png(image):
    """Encode a grey (height, width) or RGB (height, width, 3) array."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 8, 2 if image.ndim == 3 else 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write_images(mx, labels, height, width):
    writer = mx.recordio.MXIndexedRecordIO("images.idx", "images.rec", "w")
    for i, label in enumerate(labels):
        header = mx.recordio.IRHeader(0, label, i, 0)
        writer.write_idx(i, mx.recordio.pack(header, png(pixels(height, width, 3, seed=i))))
    writer.close()


def write_mnist(count):
    Path("images").write_bytes(struct.pack(">4I", 2051, count, 2, 3) + pixels(count, 2, 3).tobytes())
    Path("labels").write_bytes(struct.pack(">2I", 2049, count) + bytes(range(count)))


def layout(iterator):
    return [[desc[0], desc[1]] for desc in iterator.provide_data + iterator.provide_label]


def epoch(iterator):
    batches = [[batch.data[0].asnumpy(), batch.label[0].asnumpy(), batch.pad] for batch in iterator]
    iterator.reset()
    return batches


# Iterators over tables


def case_csv_wraps_the_last_batch(mx):
    np.savetxt("data.csv", np.arange(20).reshape(5, 4) / 2, delimiter=",", fmt="%g")
    np.savetxt("label.csv", np.arange(5), fmt="%d")
    iterator = mx.io.CSVIter(data_csv="data.csv", data_shape=(2, 2), label_csv="label.csv", batch_size=2)
    return [layout(iterator), epoch(iterator), epoch(iterator)]


def case_csv_without_labels(mx):
    Path("data.csv").write_text("1,2\n3,4\n5,6\n7,8\n")
    iterator = mx.io.CSVIter(data_csv="data.csv", data_shape=(2,), batch_size=2, dtype="int32", data_name="x")
    return [layout(iterator), epoch(iterator)]


def case_mnist_drops_the_last_batch(mx):
    write_mnist(5)
    iterator = mx.io.MNISTIter(image="images", label="labels", batch_size=2, shuffle=False, silent=True)
    return [layout(iterator), epoch(iterator), epoch(iterator)]


def case_mnist_flat_in_parts(mx):
    write_mnist(8)
    iterator = mx.io.MNISTIter(
        image="images", label="labels", batch_size=2, shuffle=False, silent=True, flat=True, num_parts=2, part_index=1
    )
    return [layout(iterator), epoch(iterator)]


def case_libsvm(mx):
    Path("data.svm").write_text("1 0:0.5 3:2\n0\n-1 1:-1.5\n2 2:4 3:1\n")
    iterator = mx.io.LibSVMIter(data_libsvm="data.svm", data_shape=(4,), batch_size=2)
    return [layout(iterator), epoch(iterator), iterator.next().data[0].stype]


# Record files


def case_record_file_bytes(mx):
    writer = mx.recordio.MXRecordIO("plain.rec", "w")
    for payload in (b"a", b"four", b"seven.."):
        writer.write(payload)
    writer.close()
    reader = mx.recordio.MXRecordIO("plain.rec", "r")
    records = [record.decode() for record in iter(reader.read, None)]
    reader.reset()
    return [Path("plain.rec").read_bytes().hex(), records, reader.read().decode()]


def case_record_containing_the_magic_number(mx):
    payloads = [b"head" + RECORD_MAGIC + b"body" + RECORD_MAGIC + b"end", b"x" + RECORD_MAGIC, RECORD_MAGIC]
    writer = mx.recordio.MXRecordIO("magic.rec", "w")
    for payload in payloads:
        writer.write(payload)
    writer.close()
    reader = mx.recordio.MXRecordIO("magic.rec", "r")
    return [Path("magic.rec").read_bytes().hex(), list(iter(reader.read, None)) == payloads]


def case_indexed_records(mx):
    writer = mx.recordio.MXIndexedRecordIO("data.idx", "data.rec", "w")
    for key in (7, 2, 40):
        writer.write_idx(key, f"record {key}".encode())
    writer.close()
    reader = mx.recordio.MXIndexedRecordIO("data.idx", "data.rec", "r")
    return [
        Path("data.idx").read_text(),
        reader.keys,
        reader.read_idx(40).decode(),
        reader.read_idx(7).decode(),
        reader.read().decode(),
    ]


def case_pack_and_unpack(mx):
    results = []
    for label in (3, [1.5, 2, -1]):
        packed = mx.recordio.pack(mx.recordio.IRHeader(0, label, 12, 34), b"payload")
        header, payload = mx.recordio.unpack(packed)
        results.append([packed.hex(), header.flag, header.label, header.id, header.id2, payload.decode()])
    return results


# Images


def case_image_record_iter(mx):
    write_images(mx, [4, 5, 6], 2, 3)
    iterator = mx.io.ImageRecordIter(path_imgrec="images.rec", data_shape=(3, 2, 3), batch_size=2, preprocess_threads=1)
    return [layout(iterator), epoch(iterator), epoch(iterator)]


def case_image_record_iter_crops_and_normalizes(mx):
    write_images(mx, [[1, 2], [3, 4]], 5, 4)
    iterator = mx.io.ImageRecordIter(
        path_imgrec="images.rec",
        data_shape=(3, 2, 2),
        batch_size=2,
        label_width=2,
        preprocess_threads=1,
        mean_r=120,
        mean_g=110,
        mean_b=100,
        std_r=2,
        std_g=4,
        std_b=8,
        scale=0.5,
        mirror=True,
    )
    return [layout(iterator), epoch(iterator)]


def case_decode(mx):
    colour, grey = png(pixels(2, 3, 3)), png(pixels(2, 2))
    Path("colour.png").write_bytes(colour)
    return [
        mx.image.imdecode(colour),
        mx.image.imdecode(colour, to_rgb=False),
        mx.image.imread("colour.png"),
        mx.image.imdecode(grey),
        mx.image.imdecode(grey, flag=0),
    ]


def case_crop_and_normalize(mx):
    image = mx.nd.array(pixels(5, 6, 3), dtype="uint8")
    mean, std = mx.nd.array([120, 110, 100]), mx.nd.array([50, 60, 70])
    return [
        mx.image.fixed_crop(image, 1, 2, 3, 2),
        mx.image.center_crop(image, (3, 2)),
        mx.image.color_normalize(image[:1].astype("float32"), mean, std),
        mx.image.scale_down((6, 5), (8, 4)),
    ]


def case_resize(mx):
    image = mx.nd.array(pixels(4, 6, 1))
    return [
        mx.image.imresize(image, 4, 3, interp=0),
        mx.image.imresize(image, 9, 5),
        mx.image.imresize(image, 4, 3),
        mx.image.imresize(image, 3, 2, interp=3),
        mx.image.resize_short(image, 3).shape,
    ]


def case_image_iter(mx):
    write_images(mx, [4, 5, 6, 7], 4, 4)
    iterator = mx.image.ImageIter(
        batch_size=2,
        data_shape=(3, 2, 2),
        path_imgrec="images.rec",
        aug_list=[mx.image.CenterCropAug((2, 2)), mx.image.CastAug()],
    )
    return [layout(iterator), epoch(iterator)]


def case_gluon_image_datasets(mx):
    write_images(mx, [4, 5], 1, 2)
    for seed, name in enumerate(["dog/b.png", "dog/a.png", "cat/c.png"]):
        Path("pets", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pets", name).write_bytes(png(pixels(1, 2, 3, seed=seed)))
    records = mx.gluon.data.vision.ImageRecordDataset("images.rec")
    folder = mx.gluon.data.vision.ImageFolderDataset("pets")
    return [len(records), records[1], folder.synsets, [folder[i] for i in range(len(folder))]]
