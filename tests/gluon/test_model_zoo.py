import hashlib
import json

import pytest

import mxlite as mx
from mxlite.gluon.model_zoo import vision

# Digests of each network's parameter names, shapes and file keys, recorded from MXNet 1.9.1.
DIGESTS = {
    "resnet18_v1": "c0516be53a",
    "resnet34_v1": "f03868525c",
    "resnet50_v1": "30a479c335",
    "resnet101_v1": "c865428117",
    "resnet152_v1": "504adad71a",
    "resnet18_v2": "f1c56ffe45",
    "resnet34_v2": "841e2f9c40",
    "resnet50_v2": "da4cd0550b",
    "resnet101_v2": "dfd7f56e8a",
    "resnet152_v2": "8b654ae413",
    "vgg11": "26ed99cd80",
    "vgg13": "fe010f9bee",
    "vgg16": "ab1ea02cae",
    "vgg19": "b01c0003c6",
    "vgg11_bn": "ce1568a755",
    "vgg13_bn": "f7b743a4e5",
    "vgg16_bn": "c3990eef79",
    "vgg19_bn": "431e5bac7d",
    "alexnet": "5694deab19",
    "densenet121": "61b576c796",
    "densenet161": "1832069c49",
    "densenet169": "db6a430db7",
    "densenet201": "e0513d2dfa",
    "squeezenet1.0": "cc74320b0d",
    "squeezenet1.1": "f6e7a70961",
    "inceptionv3": "ce04f5e706",
    "mobilenet1.0": "a6e1cea688",
    "mobilenet0.75": "7d252d5b9f",
    "mobilenet0.5": "ac3cb25523",
    "mobilenet0.25": "355f558cf1",
    "mobilenetv2_1.0": "089df3b90e",
    "mobilenetv2_0.75": "6471ed6eec",
    "mobilenetv2_0.5": "845959d365",
    "mobilenetv2_0.25": "d108138b55",
}


@pytest.mark.parametrize(("name", "digest"), DIGESTS.items())
def test_parameters_are_named_and_shaped_as_in_mxnet(name, digest):
    with mx.name.NameManager():
        net = vision.get_model(name)
    shapes = [[key, param.shape] for key, param in net.collect_params().items()]
    keys = [[key, param.name] for key, param in net._collect_params_with_prefix().items()]
    assert hashlib.sha1(json.dumps([shapes, keys]).encode()).hexdigest()[:10] == digest


def test_pretrained_weights_come_from_a_local_folder(tmp_path):
    with pytest.raises(mx.MXNetError, match="downloads none"):
        vision.squeezenet1_1(pretrained=True, root=tmp_path)
    net = vision.squeezenet1_1()
    net.initialize(mx.init.Constant(3))
    net.infer_shape(mx.nd.zeros((1, 3, 224, 224)))
    net.save_parameters(tmp_path / "squeezenet1.1-33ba0f93.params")
    loaded = vision.get_model("squeezenet1.1", pretrained=True, root=tmp_path)
    assert (loaded.output[0].weight.data().asnumpy() == 3).all()


def test_an_unknown_model_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'resnet50_v[12]'"):
        vision.get_model("resnet50")
