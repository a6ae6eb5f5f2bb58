"""A GluonNLP user's programs. They know nothing of mxlite, and run on MXNet too."""

import json
import sys
import tempfile
import zlib
from pathlib import Path

import gluonnlp as nlp
import mxnet as mx
import numpy as np

WORDS = [f"word{number}" for number in range(60)]


class Seeded(mx.init.Initializer):
    """Gives a weight the same values in any library."""

    def _init_weight(self, name, array):
        array[:] = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.1, array.shape)


def initialize(model):
    for param in model.collect_params(".*weight").values():
        param.init = Seeded()
    model.initialize(Seeded())


def bert(dropout):
    """Fine-tune a small BERT to tell which half of the vocabulary a sentence is from."""
    random = np.random.RandomState(0)
    vocab = nlp.vocab.BERTVocab(nlp.data.count_tokens(WORDS))
    transform = nlp.data.BERTSentenceTransform(nlp.data.BERTTokenizer(vocab), 16, pair=False)
    sentences = [(" ".join(random.choice(WORDS[at % 2 :: 2], random.randint(4, 14))), at % 2) for at in range(256)]
    examples = mx.gluon.data.SimpleDataset(sentences).transform(lambda text, label: (*transform([text]), label))
    loader = mx.gluon.data.DataLoader(examples, batch_size=16)

    encoder = nlp.model.BERTEncoder(
        num_layers=2, units=64, hidden_size=128, max_length=16, num_heads=4, dropout=dropout
    )
    body = nlp.model.BERTModel(encoder, len(vocab), 2, 64, 64, use_decoder=False, use_classifier=False)
    model = nlp.model.BERTClassifier(body, num_classes=2, dropout=dropout)
    initialize(model)
    model.hybridize(static_alloc=True)
    for param in model.collect_params(".*beta|.*gamma|.*bias").values():
        param.wd_mult = 0.0
    params = list(model.collect_params().values())
    settings = {"learning_rate": 1e-3, "epsilon": 1e-6, "wd": 0.01}
    trainer = mx.gluon.Trainer(params, "bertadam", settings, update_on_kvstore=False)
    objective, accuracy, losses = mx.gluon.loss.SoftmaxCELoss(), mx.metric.Accuracy(), []
    for _ in range(4):
        accuracy.reset()
        for tokens, length, segments, label in loader:
            with mx.autograd.record():
                scores = model(tokens, segments, length.astype("float32"))
                loss = objective(scores, label).mean()
            loss.backward()
            trainer.allreduce_grads()
            nlp.utils.clip_grad_global_norm(params, 1)
            trainer.update(1)
            accuracy.update([label], [scores])
            losses.append(float(loss.asscalar()))
    return {"losses": losses, "accuracy": accuracy.get()[1]}


def awd_lstm(dropout):
    """Train an AWD-LSTM on words that follow each other in order, and continue two sentences by beam search."""
    corpus = WORDS * 80
    vocab = nlp.Vocab(nlp.data.count_tokens(corpus))
    batches = nlp.data.batchify.CorpusBPTTBatchify(vocab, 10, 12, last_batch="discard")(corpus)
    shape = "lstm", len(vocab), 32, 64, 2, True
    # The weights are wrapped for dropout whenever the rate is above 0.
    rates = dropout, dropout or 1e-9, dropout, dropout, dropout
    model = nlp.model.train.AWDRNN(*shape, *rates, prefix="awd_")
    initialize(model)
    model.hybridize(static_alloc=True)
    trainer = mx.gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.01})
    objective, losses = mx.gluon.loss.SoftmaxCrossEntropyLoss(), []
    activation, temporal = (
        nlp.loss.ActivationRegularizationLoss(0.1),
        nlp.loss.TemporalActivationRegularizationLoss(0.1),
    )
    for _ in range(5):
        hidden = model.begin_state(12, func=mx.nd.zeros)
        for words, following in batches:
            hidden = [[state.detach() for state in layer] for layer in hidden]
            with mx.autograd.record():
                scores, hidden, raw, dropped = model(words, hidden)
                loss = objective(scores.reshape(-3, -1), following.reshape(-1)).mean()
                loss = loss + activation(*dropped) + temporal(*raw)
            loss.backward()
            mx.gluon.utils.clip_global_norm([param.grad() for param in model.collect_params().values()], 0.25)
            trainer.step(1)
            losses.append(float(loss.asscalar()))

    trained = nlp.model.AWDRNN(*shape, *rates, prefix="awd_")
    with tempfile.TemporaryDirectory() as folder:
        model.save_parameters(str(Path(folder, "awd.params")))
        trained.load_parameters(str(Path(folder, "awd.params")))
    return {"losses": losses, "sentences": beam_search(trained, vocab)}


def beam_search(model, vocab):
    class Decoder:
        state_info = model.state_info

        def __call__(self, words, states):
            scores, states = model(words.expand_dims(0), states)
            return scores[0], states

    scorer = nlp.model.BeamSearchScorer(alpha=0.6, K=5, from_logits=False)
    sampler = nlp.model.BeamSearchSampler(4, Decoder(), vocab[vocab.eos_token], scorer, max_length=12)
    prompts = mx.nd.array([vocab[WORDS[:8]], vocab[WORDS[30:38]]]).T
    _, states = model(prompts[:-1], model.begin_state(2, func=mx.nd.zeros))
    samples, _, _ = sampler(prompts[-1], states)
    return [vocab.to_tokens(beams[0].tolist()) for beams in samples.asnumpy()]


if __name__ == "__main__":
    mx.random.seed(0)
    report = {"bert": bert, "awd_lstm": awd_lstm}[sys.argv[1]](float(sys.argv[2]))
    print(json.dumps({"library": mx.__name__, **report}))
