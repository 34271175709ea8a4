"""Encode a batch with BPE dropout."""

from numbers import Real

from jittok.editing.random_job import RandomJob, check_seed
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.errors import InvalidTypeError, InvalidValueError
from jittok.kernels.models.dropout import DRAWS
from jittok.stages.models.dropout import DropoutBpe


def check_dropout(dropout: object, seed: object, spans: object) -> None:
    if not isinstance(dropout, Real) or isinstance(dropout, bool):
        raise InvalidTypeError(f"dropout must be a number from 0 to 1, not {type(dropout).__name__}.")
    if dropout < 0 or not dropout <= 1:
        raise InvalidValueError(f"dropout must be from 0 to 1, not {dropout}.")
    check_seed(seed)
    if dropout and spans is not None:
        raise InvalidValueError("spans= cannot be used with dropout=. Leave one of them out.")


def dropout_job(encoder: Encoder, options: Options, dropout: float, seed: int | None) -> RandomJob[int]:
    threshold = round(float(dropout) * DRAWS)
    return RandomJob(encoder.plan, options, encoder.derived(DropoutBpe).bind, threshold, seed)
