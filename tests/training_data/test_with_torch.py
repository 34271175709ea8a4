"""The data sets in torch's loader, and packed rows in a model."""

import multiprocessing

import pytest

import jittok
from tests.shards.corpora import EOT
from tests.training_data.stores import listed, written

pytestmark = pytest.mark.slow
TEXTS = [
    "The cat sat on the mat.",
    "Hello world",
    "One, two, three, four and five.",
    "",
    "A dog barked twice",
]


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
@pytest.mark.parametrize("name", ["windows", "packed"])
def test_workers_of_a_data_loader_give_the_items_in_order(gpt2, tmp_path, name, method):
    torch = pytest.importorskip("torch")
    data = getattr(jittok, name)(written(gpt2, tmp_path / "out", TEXTS * 40, shard_tokens=100), 16, seed=1)
    expected = listed(data)
    batches = list(torch.utils.data.DataLoader(data, 4, num_workers=2, multiprocessing_context=method))
    for key in expected[0]:
        joined = torch.cat([batch[key] for batch in batches])
        assert (joined.dtype, joined.tolist()) == (torch.int64, [item[key] for item in expected])


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_the_loss_on_a_packed_row_is_that_on_its_documents_one_by_one(gpt2, tmp_path, attention):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    # Large weights make the loss depend on what a token attends to.
    config = transformers.LlamaConfig(vocab_size=EOT + 1, initializer_range=0.5, use_cache=False, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()
    shards = written(gpt2, tmp_path / "out", TEXTS)
    [row] = torch.utils.data.DataLoader(jittok.packed(shards, 40, seed=0))
    documents = [torch.tensor([[*ids.tolist(), EOT]]) for ids in shards if len(ids)]
    with torch.no_grad():
        total = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in documents)
        expected = pytest.approx(total / sum(ids.numel() - 1 for ids in documents), rel=1e-5)
        assert model(**row).loss.item() == expected
        assert model(row["input_ids"], labels=row["labels"]).loss.item() != expected
