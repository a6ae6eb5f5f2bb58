"""A GluonCV user's program: a few steps of one model, on made-up pictures. It runs on MXNet too."""

import json
import random
import sys
import zlib
from pathlib import Path

import mxnet as mx
import numpy as np
from gluoncv import data, loss, model_zoo
from gluoncv.data.batchify import FasterRCNNTrainBatchify, Pad, Stack, Tuple
from gluoncv.data.dataloader import RandomTransformDataLoader
from gluoncv.data.transforms import presets
from gluoncv.model_zoo.rcnn.faster_rcnn.data_parallel import ForwardBackwardTask
from mxnet import autograd, gluon
from PIL import Image

CLASSES, BATCH = ("aeroplane", "bicycle"), 2
OBJECT = "<object><name>{}</name><difficult>0</difficult><bndbox>{}</bndbox></object>"


def write_voc(root, count):
    """Write pictures of two coloured boxes on noise, with their annotations and masks, in Pascal VOC's layout."""
    folder, draw = root / "VOC2012", np.random.RandomState(0)
    for name in ("JPEGImages", "Annotations", "SegmentationClass", "ImageSets/Main", "ImageSets/Segmentation"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        height, width = 120, 140 + 20 * (number % 3)
        picture, mask, objects = draw.randint(0, 90, (height, width, 3)), np.zeros((height, width), np.uint8), ""
        for kind, name in enumerate(CLASSES):
            left, top = draw.randint(1, 55, 2)
            right, bottom = np.array([left, top]) + draw.randint(35, 60, 2)
            picture[top:bottom, left:right, kind], mask[top:bottom, left:right] = 250, kind + 1
            corners = zip(("xmin", "ymin", "xmax", "ymax"), (left, top, right, bottom))
            objects += OBJECT.format(name, "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners))
        Image.fromarray(picture.astype(np.uint8)).save(folder / f"JPEGImages/{number}.jpg")
        Image.fromarray(mask).save(folder / f"SegmentationClass/{number}.png")
        size = f"<size><width>{width}</width><height>{height}</height></size>"
        (folder / f"Annotations/{number}.xml").write_text(f"<annotation>{size}{objects}</annotation>")
    for task in ("Main", "Segmentation"):
        (folder / f"ImageSets/{task}/trainval.txt").write_text("".join(f"{number}\n" for number in range(count)))


def initialize(net):
    """Give each weight values that depend only on its name and shape, so that every library starts alike."""

    class ByName(mx.init.Initializer):
        def _init_weight(self, name, array):
            draw = np.random.default_rng(zlib.crc32(name.encode()))
            array[:] = (draw.random(array.shape, np.float32) - 0.5) * float(2 / np.sqrt(np.prod(array.shape[1:])))

    for name, parameter in net.collect_params().items():
        if name.endswith("weight"):
            parameter.init = ByName()
        elif parameter.init is None:
            # SSD's added layers would draw even their BatchNorms' values at random.
            parameter.init = mx.init.Constant(name.endswith(("gamma", "var")) * 1.0)
    net.initialize(force_reinit=True)


class Seeded(gluon.data.SimpleDataset):
    """Seeds the generators for each example, so that its augmentation is the same in any worker."""

    def __getitem__(self, position):
        random.seed(position)
        np.random.seed(position)
        return super().__getitem__(position)


def detections(root):
    return Seeded(data.VOCDetection(str(root), [(2012, "trainval")]))


def ssd(root):
    net = model_zoo.get_model("ssd_300_mobilenet0.25_voc", pretrained_base=False)
    initialize(net)
    with autograd.train_mode():
        anchors = net(mx.nd.zeros((1, 3, 300, 300)))[2]
    examples = detections(root).transform(presets.ssd.SSDDefaultTrainTransform(300, 300, anchors))
    measure = loss.SSDMultiBoxLoss()

    def step(images, classes, boxes):
        with autograd.record():
            total, *parts = measure(*net(images)[:2], classes, boxes)
            autograd.backward(total)
        return [part[0] for part in parts]

    return net, gluon.data.DataLoader(examples, BATCH, batchify_fn=Tuple(*[Stack()] * 3), num_workers=2), step


def yolo(root):
    net = model_zoo.get_model("yolo3_mobilenet0.25_voc", pretrained_base=False)
    initialize(net)
    scales = [presets.yolo.YOLO3DefaultTrainTransform(side, side, net) for side in (128, 160, 192)]

    def step(images, *targets):
        with autograd.record():
            parts = net(images, targets[5], *targets[:5])
            autograd.backward(sum(parts))
        return parts

    join = Tuple(*[Stack()] * 6, Pad(axis=0, pad_val=-1))
    loader = RandomTransformDataLoader(scales, detections(root), batch_size=BATCH, batchify_fn=join, num_workers=2)
    return net, loader, step


def faster_rcnn(root):
    base = model_zoo.resnet18_v1b(use_global_stats=True)
    features, top = gluon.nn.HybridSequential(), gluon.nn.HybridSequential()
    features.add(base.conv1, base.bn1, base.relu, base.maxpool, base.layer1, base.layer2, base.layer3)
    top.add(base.layer4)
    # There are as many samples as proposals and objects, so that no random draw chooses among them.
    net = model_zoo.FasterRCNN(
        features, top, CLASSES, short=128, max_size=200, roi_size=(7, 7), rpn_channel=64, scales=(2, 4),
        rpn_train_pre_nms=200, rpn_train_post_nms=14, rpn_min_size=4, num_sample=16, pos_ratio=0.5, max_num_gt=2,
    )  # fmt: skip
    initialize(net)
    examples = detections(root).transform(presets.rcnn.FasterRCNNDefaultTrainTransform(net.short, net.max_size, net))
    join = FasterRCNNTrainBatchify(net)
    losses = (
        gluon.loss.SigmoidBCELoss(),
        gluon.loss.HuberLoss(1 / 9),
        gluon.loss.SoftmaxCELoss(),
        gluon.loss.HuberLoss(),
    )
    task = ForwardBackwardTask(net, None, *losses, mix_ratio=1.0, amp_enabled=False)
    loader = gluon.data.DataLoader(examples, 1, batchify_fn=join, num_workers=2)
    return net, loader, lambda *batch: task.forward_backward(batch)[:4]


def fcn(root):
    net = model_zoo.FCN(21, "resnet50", pretrained_base=False, base_size=72, crop_size=64)
    initialize(net)
    # Each library draws its own masks.
    net.apply(lambda block: isinstance(block, gluon.nn.Dropout) and setattr(block, "_rate", 0))
    steps = gluon.data.vision.transforms
    normalize = steps.Compose([steps.ToTensor(), steps.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
    examples = data.VOCSegmentation(str(root), mode="train", transform=normalize, base_size=72, crop_size=64)
    measure = loss.MixSoftmaxCrossEntropyLoss(aux=True)

    def step(images, masks):
        with autograd.record():
            total = measure(*net(images), masks)
        total.backward()
        return [total]

    return net, gluon.data.DataLoader(Seeded(examples), BATCH, num_workers=2), step


def main(name, root, steps):
    write_voc(root, steps * BATCH)
    net, loader, step = {"SSD": ssd, "YOLOv3": yolo, "FasterRCNN": faster_rcnn, "FCN": fcn}[name](root)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4, "momentum": 0.9, "wd": 5e-4})
    np.random.seed(0)
    report = {"library": mx.__name__, "losses": [], "sizes": []}
    for _, batch in zip(range(steps), loader):
        batch = [(part[0] if isinstance(part, (list, tuple)) else part).as_in_context(mx.cpu()) for part in batch]
        parts = step(*batch)
        trainer.step(BATCH)
        report["losses"].append([float(part.mean().asscalar()) for part in parts])
        report["sizes"].append(batch[0].shape[-1])
    if name != "FCN":
        net.hybridize()
        picture = presets.ssd.load_test(str(root / "VOC2012/JPEGImages/0.jpg"), 300 if name == "SSD" else 128)[0]
        report["detections"] = [part.asnumpy().shape for part in net(picture)]
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 5)
