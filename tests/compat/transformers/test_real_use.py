"""Pipelines, generation, datasets and training give equal results with the drop-in and its original."""

import pytest
import transformers

from tests.support import trained
from tests.support.drop_in import BERT, assert_same, handed_over, shared

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def torch():
    torch = pytest.importorskip("torch")
    with handed_over() as calls:
        yield torch
    assert not calls


def test_tensors():
    for padding in (True, False):
        keywords = {"return_offsets_mapping": True, "return_length": True, "padding": padding}
        for texts in ("Hello", ["Hello", "Hello world"]):
            assert_same(*shared(BERT), lambda tok, t=texts, k=keywords: tok(t, return_tensors="pt", **k))


def test_token_classification():
    name = "dslim/bert-base-NER"
    model = transformers.AutoModelForTokenClassification.from_pretrained(name)
    texts = ["The Danube flows through Vienna and Budapest.", "UNESCO has its seat in Paris. " * 90]
    expected, found = (
        transformers.pipeline(
            "token-classification", model, tokenizer=tok, aggregation_strategy="first", stride=8
        )(texts)
        for tok in shared(name)
    )
    assert "Vienna" in [entity["word"] for entity in expected[0]]
    assert found == expected


def test_generate_with_a_streamer(capsys):
    name = "distilbert/distilgpt2"
    model, printed = transformers.AutoModelForCausalLM.from_pretrained(name), []
    for tok in shared(name):
        inputs = tok("Café au lait is", return_tensors="pt")
        model.generate(**inputs, streamer=transformers.TextStreamer(tok), max_new_tokens=16, do_sample=False)
        printed.append(capsys.readouterr().out)
    assert printed[0].startswith("Café au lait is ")
    assert printed[1] == printed[0]


def tokenized(tok, **options):
    import datasets

    lines = trained.lines()[:32]
    data = datasets.Dataset.from_dict({"text": lines, "label": [len(line) % 2 for line in lines]})
    return data.map(lambda rows: tok(rows["text"], truncation=True, max_length=32), batched=True, **options)


def test_map_in_two_processes():
    expected, found = (tokenized(tok, num_proc=2).to_dict() for tok in shared(BERT))
    assert len(expected["input_ids"]) == 32
    assert found == expected


def test_trainer(tmp_path):
    pytest.importorskip("accelerate")

    def losses(tok):
        transformers.set_seed(0)
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        trainer = transformers.Trainer(
            transformers.BertForSequenceClassification(transformers.BertConfig(**sizes)),
            transformers.TrainingArguments(str(tmp_path), max_steps=3, logging_steps=1, use_cpu=True),
            data_collator=transformers.DataCollatorWithPadding(tok),
            train_dataset=tokenized(tok),
            processing_class=tok,
        )
        trainer.train()
        return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]

    expected, found = map(losses, shared(BERT))
    assert len(expected) == 3
    assert found == expected
