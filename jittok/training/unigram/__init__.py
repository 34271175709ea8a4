"""Learn a Unigram vocabulary from counted words, after Kudo's "Subword Regularization" (2018)."""

from jittok.training.unigram.learning import learn_unigram

__all__ = ["learn_unigram"]
