"""A small neural network for the next item, trained with a sampled softmax."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from rrecpy.algorithms.parameters import Count, Fraction, Positive, Range
from rrecpy.algorithms.registry import register_algorithm
from rrecpy.algorithms.solvers import network as net
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.jit import kernel
from rrecpy.runtime.memory import require_memory
from rrecpy.runtime.simd import padded
from rrecpy.runtime.threads import parallel_map, serial_map
from rrecpy.runtime.values import Array, frozen, stored
from rrecpy.scorers.base import CoreScorer
from rrecpy.scorers.factors import RankingFactors, ranking_terms
from rrecpy.scorers.sequences import Sequences, history_sequences, training_sequences

_BATCH, _BATCHES = 512, 2  # An update sums the gradients of this many batches, which threads can share.
_DRAWN = 128  # Items drawn evenly, which join the batch's own targets as its candidates.
_MOST_SCALE = 40  # Beyond this, float32 cannot hold the softmax's terms.
_WARM_UP = 50
_SNAPSHOTS = 32
_WEIGHT_DECAY = 0.1


@stored("next item network")
@dataclass(frozen=True, eq=False)
class NetworkFactors(RankingFactors):
    """A user's factors are the network's output for their latest items."""

    network: net.Network

    def for_users(self, history: Ratings) -> CoreScorer:
        return self.with_users(history, self.network.directions(history_sequences(history, "next_net")))

    def check(self, users: int) -> None:
        super().check(users)
        self.network.check(self.n_items, self.k)


@register_algorithm(
    "next_net",
    task="ranking",
    reference="after Wu et al. 2024",
    search={"k": Range(32, 128), "dropout": Range(0.0, 0.6, log=False), "scale": Range(6.0, 20.0)},
)
def next_net(
    train: Ratings,
    rng: Generator,
    *,
    k: Count = 64,
    steps: Count | None = None,
    learning_rate: Positive = 0.012,
    dropout: Fraction | None = None,
    scale: Positive | None = None,
) -> CoreScorer:
    """A small neural network that predicts each user's next item from their latest ones.

    Each item i has a vector v_i and a bias b_i. Four sums of the vectors of a user's last 64 items, which fade by
    0, 0.6, 0.85 and 0.97 a place, stand side by side in x. With x scaled to a mean square of 1::

        h        = x W + max(0, x U + c) V
        score(i) = scale cos(h, v_i) + b_i

    Each event but a user's first is an example. Adam minimises the cross-entropy of a sampled softmax over the items
    that the user has not had yet, or over all if the log has repeats. In training, x also gets a vector for how far
    the event is from the user's last; predictions use that of the last, and so lean to what is chosen late.

    The data, and any ``history=``, need timestamps or ``ordered=True``. Equal times are shuffled for each pass, and
    share their places' weights in predictions. Time and memory are linear in the events and the items.

    Parameters
    ----------
    k : int
        The length of the vectors. The hidden layer has 4 k units.
    steps : int, optional
        Passes over the events. By default 4000 / sqrt(events), held between 2 and 50.
    learning_rate : float
        Adam's step size.
    dropout : float, optional
        The share of x that is dropped in training. By default 0.4 - 0.05 ln(m), where m is the number of events per
        item, held between 10 and 400.
    scale : float, optional
        How sharp the softmax can be, up to 40. By default 5 + 2 ln(m).

    References
    ----------
    Wu et al. (2024). On the effectiveness of sampled softmax loss for item recommendation. TOIS.

    Klenitskiy and Vasilev (2023). Turning dross into gold loss: is BERT4Rec really better than SASRec? RecSys.
    """
    sequences, items = training_sequences(train, "next_net"), len(train.items)
    steps = int(np.clip(round(4000 / len(sequences.items) ** 0.5), 2, 50)) if steps is None else steps
    dropout = 0.4 - 0.05 * math.log(sequences.per_item()) if dropout is None else dropout
    scale = 5 + 2 * math.log(sequences.per_item()) if scale is None else scale
    if scale > _MOST_SCALE:
        raise ValueError(f"scale cannot be above {_MOST_SCALE}, not {scale:g}. Useful values are from 5 to 20.")
    require_memory(  # A batch's working arrays come to about 42,000 rows.
        20.0 * sum(map(math.prod, net.shapes(items, k)))
        + 4 * padded(k) * max(sum(train.shape), 42_000)
        + 56 * len(sequences.items),
        f"A network with k={k:,} for {items:,} items",
        "Lower k.",
    )
    network = net.first_network(items, k, rng)
    network, losses = _fit(
        network, sequences, rng, steps, learning_rate, dropout, scale, len(sequences.items) > train.size
    )
    return NetworkFactors(
        items,
        k,
        network.directions(sequences),
        scale * net.unit(network.vectors)[0],
        *ranking_terms(train, network.biases[:, 0]),
        network,
        losses=losses,
    )


def _fit(
    network: net.Network,
    sequences: Sequences,
    rng: Generator,
    steps: int,
    rate: float,
    dropout: float,
    scale: float,
    has_repeats: bool,
) -> tuple[net.Network, Array]:
    """Train with Adam. Returns the mean of the later networks, which is less noisy than the last, and the losses."""
    origins, ends = (np.repeat(each, sequences.lengths()) for each in (sequences.indptr[:-1], sequences.indptr[1:]))
    examples = np.flatnonzero(np.arange(len(origins)) > origins)
    if not len(examples):
        return network, np.zeros(0)
    counts = np.bincount(sequences.items, minlength=len(network.vectors))
    known, shares = np.flatnonzero(counts), np.maximum(counts, 1) / len(origins)
    # A candidate stands in for those that were not drawn: it counts 1 / its chance of being one.
    size = min(_BATCH, len(examples))
    offsets = -np.log(1 - (1 - shares) ** size * (1 - 1 / len(known)) ** _DRAWN).astype(np.float32)
    sums, means, squares, average = (net.Network(*map(np.zeros_like, network)) for _ in range(4))
    starts = range(0, len(examples), _BATCH * _BATCHES)
    averaged = set(np.ceil(np.linspace(0.6, 1, _SNAPSHOTS) * steps * len(starts)).tolist())

    def work(items: Array, task: tuple[Array, Generator]) -> tuple[net.Batch, net.Gradient]:
        places, own = task
        candidates = np.union1d(items[places], known[own.integers(len(known), size=_DRAWN)])
        stages = np.minimum(np.log2(ends[places] - places).astype(int), net.STAGES - 1)
        draws = own.integers(2**64, size=(len(places), len(network.direct) // 8), dtype=np.uint64).view(np.uint8)
        kept = (draws >= int(256 * dropout)) * np.float32(256 / (256 - int(256 * dropout)))
        batch = net.Batch(items, origins[places], places, stages, candidates, offsets[candidates], kept)
        return batch, net.gradient(network, batch, scale, has_repeats)

    def one_pass(step: int) -> float:
        items, order = sequences.shuffled(rng), rng.permutation(examples)

        def update(start: int) -> float:
            parts = [order[first : first + _BATCH] for first in range(start, start + starts.step, _BATCH)]
            tasks = [(np.sort(places), np.random.default_rng(rng.integers(2**63))) for places in parts if len(places)]
            results = parallel_map(partial(work, items), tasks)
            for batch, gradient in results:
                net.add_gradient(sums, batch, gradient)
            count = step * len(starts) + start // starts.step + 1
            now = rate * min(count / _WARM_UP, 1)
            reached = np.flatnonzero(sums.vectors[:, 0])
            for place, arrays in enumerate(zip(network, sums, means, squares, strict=True)):
                rows = reached if place < 2 else np.arange(len(arrays[0]))
                _adam(rows, *arrays, np.float32(now), np.float32(1 / (1 - 0.99**count)))
            if count in averaged:
                for total, weights in zip(average, network, strict=True):
                    total += weights / len(averaged)
            return sum(gradient.loss for _, gradient in results)

        return sum(serial_map(update, starts)) / len(examples)

    return average, frozen(serial_map(one_pass, range(steps)))


@kernel
def _adam(
    rows: Array, weights: Array, gradients: Array, means: Array, squares: Array, rate: float, correction: float
) -> None:
    """One step with weight decay in the given rows, which clears their `gradients`."""
    for row in rows:
        weight, gradient, mean, square = weights[row], gradients[row], means[row], squares[row]
        for column in range(len(weight)):
            mean[column] += np.float32(0.1) * (gradient[column] - mean[column])
            square[column] += np.float32(0.01) * (gradient[column] * gradient[column] - square[column])
            step = mean[column] / (np.sqrt(square[column] * correction) + np.float32(1e-6))
            weight[column] -= rate * (step + np.float32(_WEIGHT_DECAY) * weight[column])
            gradient[column] = 0
