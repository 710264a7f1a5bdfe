"""The small network of `next_net`: from a user's latest items to a direction among the items' vectors."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rrecpy.runtime.jit import kernel
from rrecpy.runtime.simd import add_scaled, padded
from rrecpy.runtime.values import Array, frozen, require_shape, stored
from rrecpy.scorers.products import dense_product
from rrecpy.scorers.sequences import Sequences

# Each summary of a user weighs the item d places back by its rate^d, as long as that is at least 0.03.
_POWERS = np.array([[0], [0.6], [0.85], [0.97]]) ** np.arange(64)
_POWERS[_POWERS < 0.03] = 0
SUMMARIES = frozen(_POWERS / np.linalg.norm(_POWERS, axis=1, keepdims=True))
STAGES = 8
_HIDDEN_PER_FACTOR = 4
_MASKED = 1000  # How far back a user's own items are kept out of the softmax.


@stored("sequence network")
class Network(NamedTuple):
    """The weights, all float32, or their gradients. The first two have a row for each item."""

    vectors: Array
    biases: Array
    stages: Array
    direct: Array
    to_hidden: Array
    hidden_biases: Array
    from_hidden: Array

    def check(self, items: int, k: int) -> None:
        """Raise ValueError unless these are the weights for `items` items and `k` factors."""
        for weights, shape in zip(self, shapes(items, k), strict=True):
            require_shape(weights, shape, np.float32)

    def directions(self, sequences: Sequences) -> Array:
        """The unit vector for the item that follows each sequence."""
        users, latest = np.arange(len(sequences.indptr) - 1), [sequences.latest(each[each > 0]) for each in SUMMARIES]
        directions = np.empty((len(users), self.vectors.shape[1]), np.float32)
        for start in range(0, len(users), 1024):
            block = users[start : start + 1024]
            summaries = np.hstack([dense_product(rows, block, self.vectors) for rows in latest])
            directions[block] = unit(self.layers(_standard(summaries + self.stages[0])[0])[1])[0]
        return directions

    def layers(self, inputs: Array) -> tuple[Array, Array]:
        """The hidden layer and the output."""
        hidden = inputs @ self.to_hidden
        hidden += self.hidden_biases
        np.maximum(hidden, 0, out=hidden)
        return hidden, inputs @ self.direct + hidden @ self.from_hidden


def shapes(items: int, k: int) -> list[tuple[int, int]]:
    """The shape of each of a network's arrays. Past the first `k` columns, the vectors and the output stay 0."""
    width, inputs, hidden = padded(k), len(SUMMARIES) * padded(k), _HIDDEN_PER_FACTOR * k
    return [
        (items, width),
        (items, 1),
        (STAGES, inputs),
        (inputs, width),
        (inputs, hidden),
        (1, hidden),
        (hidden, width),
    ]


def first_network(items: int, k: int, rng: Generator) -> Network:
    """Small random weights, whose output is about the sum of the summaries."""
    network = Network(*(np.zeros(shape, np.float32) for shape in shapes(items, k)))
    network.vectors[:, :k] = 0.05 * rng.standard_normal((items, k), np.float32)
    network.direct[:, :k] = np.tile(np.eye(padded(k), k), (len(SUMMARIES), 1)) / len(SUMMARIES) ** 0.5
    for weights in (network.to_hidden, network.from_hidden[:, :k]):
        weights[:] = rng.standard_normal(weights.shape) / len(weights) ** 0.5
    network.to_hidden[~network.direct.any(axis=1)] = 0  # So no gradient reaches the padding.
    return network


class Batch(NamedTuple):
    """Examples: each is to tell `items[place]` from the other `candidates`, given `items[origin:place]`.

    `offsets` are added to the candidates' scores where they are not the target. `kept` multiplies the inputs.
    """

    items: Array
    origins: Array
    places: Array
    stages: Array
    candidates: Array
    offsets: Array
    kept: Array


class Gradient(NamedTuple):
    """A batch's summed loss and its gradient. The `network`'s rows of items are those of the candidates."""

    loss: float
    network: Network
    summaries: Array


def gradient(network: Network, batch: Batch, scale: float, has_repeats: bool) -> Gradient:
    """Backpropagation of the softmax's cross-entropy. Without repeats, a user's earlier items are no candidates."""
    summaries = np.zeros(batch.kept.shape, network.vectors.dtype)
    _pass_on(batch.items, batch.origins, batch.places, SUMMARIES, network.vectors, summaries, False)
    standard, spreads = _standard(summaries + network.stages[batch.stages])
    inputs = standard * batch.kept
    hidden, output = network.layers(inputs)
    (directions, lengths), (vectors, vector_lengths) = unit(output), unit(network.vectors[batch.candidates])

    targets = np.arange(len(inputs)), np.searchsorted(batch.candidates, batch.items[batch.places])
    errors = (scale * directions) @ vectors.T
    errors += network.biases[batch.candidates, 0] + batch.offsets
    errors[targets] -= batch.offsets[targets[1]]
    np.exp(errors, out=errors)
    if not has_repeats:
        columns = np.full(len(network.vectors), -1, np.int32)
        columns[batch.candidates] = np.arange(len(batch.candidates))
        _clear_seen(batch.items, batch.origins, batch.places, columns, errors)
    errors /= (errors @ np.ones(len(vectors), errors.dtype))[:, None]
    loss = -float(np.log(errors[targets]).sum())
    errors[targets] -= 1

    by_output = _through_unit(errors @ vectors, directions, lengths / scale)
    by_hidden = (by_output @ network.from_hidden.T) * (hidden > 0)
    by_standard = (by_hidden @ network.to_hidden.T + by_output @ network.direct.T) * batch.kept
    by_summaries = _through_unit(by_standard, standard, spreads, standard.shape[1])
    ones = np.ones((1, len(inputs)), inputs.dtype)
    by_weights = Network(
        vectors=_through_unit(errors.T @ directions, vectors, vector_lengths / scale),
        biases=(ones @ errors).T,
        stages=(np.arange(STAGES)[:, None] == batch.stages).astype(inputs.dtype) @ by_summaries,
        direct=inputs.T @ by_output,
        to_hidden=inputs.T @ by_hidden,
        hidden_biases=ones @ by_hidden,
        from_hidden=hidden.T @ by_output,
    )
    return Gradient(loss, by_weights, by_summaries)


def add_gradient(sums: Network, batch: Batch, part: Gradient) -> None:
    """Add a batch's gradient to `sums`, which has a row for every item."""
    for place, (total, each) in enumerate(zip(sums, part.network, strict=True)):
        total[batch.candidates if place < 2 else slice(None)] += each
    _pass_on(batch.items, batch.origins, batch.places, SUMMARIES, sums.vectors, part.summaries, True)


def unit(rows: Array, squared_length: float = 1, floor: float = 1e-12) -> tuple[Array, Array]:
    """The rows at one length, and what each was divided by."""
    divisors = np.sqrt(np.einsum("ij,ij->i", rows, rows) / squared_length + floor)[:, None]
    return rows / divisors, divisors


def _standard(rows: Array) -> tuple[Array, Array]:
    return unit(rows, rows.shape[1], 1e-3)


def _through_unit(by_unit: Array, units: Array, divisors: Array, squared_length: float = 1) -> Array:
    """The gradient by the rows that went into `unit`, from that by those that came out."""
    return (by_unit - units * (np.einsum("ij,ij->i", by_unit, units) / squared_length)[:, None]) / divisors


@kernel
def _pass_on(
    items: Array, origins: Array, places: Array, weights: Array, vectors: Array, summaries: Array, backward: bool
) -> None:
    """Add the earlier items' `vectors` to each example's `summaries`, or the other way round."""
    width = vectors.shape[1]
    for example, place in enumerate(places):
        for summary in range(len(weights)):
            own = summaries[example, summary * width : (summary + 1) * width]
            for back in range(min(weights.shape[1], place - origins[example])):
                weight, vector = weights[summary, back], vectors[items[place - 1 - back]]
                if weight == 0:
                    break
                if backward:
                    add_scaled(vector, weight, own)
                else:
                    add_scaled(own, weight, vector)


@kernel
def _clear_seen(items: Array, origins: Array, places: Array, columns: Array, chances: Array) -> None:
    for example, place in enumerate(places):
        for item in items[max(origins[example], place - _MASKED) : place]:
            if columns[item] >= 0:
                chances[example, columns[item]] = 0
