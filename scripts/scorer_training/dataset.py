"""Drawing pools of episodes in parallel, and keeping them on disk."""

import pickle
import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from iliad_cls.common import runtime
from scorer_training import pools, simulation
from scorer_training.corpora import Collection, read_training_collections
from scorer_training.episodes import Episode, EpisodeSampler

_EPISODES_PER_POOL = 80
_LARGE_POOL_INTERVAL = 30  # Every so many pools is one of many candidates.
_SIMULATED_POOL_INTERVAL = 11  # Every so many is simulated, and has a third of the episodes.
_CANDIDATE_COUNTS = [1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 5, 6, 9, 9, 14]
_FIRST_EXACT_SEED = 1_000_000
_EXACT_CANDIDATE_COUNTS = [1, 2, 2, 2, 3, 3, 5, 9]
_LARGE_CANDIDATE_COUNTS = [20, 20, 20, 30, 30, 30, 50, 50, 50, 80, 80, 120, 120, 200, 300, 1_000]

_read_collections = cache(read_training_collections)


class EpisodeGroup(NamedTuple):
    """The episodes of one pool, and every language that is in it."""

    collection_name: str
    languages: set[str]
    episodes: list[Episode]
    is_exact: bool = False  # see `EpisodeSampler`

    def list_training_episodes(self) -> list[Episode]:
        """Return exact episodes twice, and of the others those that have a single genre.

        A pool's common words are those of one genre, which would give a second genre away.
        """
        if self.is_exact:
            return 2 * self.episodes
        return [
            episode
            for episode in self.episodes
            if episode.situation != "mixed" and not episode.situation.endswith("mismatched")
        ]


def _draw_exact_group(collections: list[Collection], seed: int) -> EpisodeGroup:
    """Draw exactly counted episodes: of messages, or of two genres and often mixed."""
    generator = random.Random(seed)
    sources = [each for each in collections if each.weight == 1 or each.name == "messages"]
    sources += [collection for collection in sources if collection.name.startswith("novels-e")]
    collection = sources[seed % len(sources)]
    if collection.name == "messages":
        pool = pools.draw_pool(collection, [], generator)
        sampler = EpisodeSampler(pool, generator, mixed_fraction=0, is_exact=True)
        candidate_counts = generator.choices(_CANDIDATE_COUNTS, k=2 * _EPISODES_PER_POOL)
    else:
        pool = pools.draw_two_genre_pool(collection, collections, generator)
        sampler = EpisodeSampler(pool, generator, mixed_fraction=0.55, is_exact=True)
        candidate_counts = generator.choices(_EXACT_CANDIDATE_COUNTS, k=_EPISODES_PER_POOL * 3 // 4)
    episodes = [episode for episode in map(sampler.draw_episode, candidate_counts) if episode]
    return EpisodeGroup(collection.name, {collection.language}, episodes, is_exact=True)


def _draw_group(corpora: Path, seed: int) -> EpisodeGroup:
    collections = _read_collections(corpora)
    if seed >= _FIRST_EXACT_SEED:
        return _draw_exact_group(collections, seed)
    generator = random.Random(seed)
    if seed % _LARGE_POOL_INTERVAL == 0:
        # In turn: English, the other languages, and all of them.
        turn = seed // _LARGE_POOL_INTERVAL % 3
        chosen = [
            collection
            for collection in collections
            if turn == 2 or (collection.language == "en") == (turn == 0)
        ]
        name = "many candidates"
        pool = pools.draw_large_pool(chosen, generator)
        candidate_counts = _LARGE_CANDIDATE_COUNTS * 2
    else:
        # The golden ratio spreads consecutive seeds evenly over the collections' weights.
        remainder = seed * 0.618_034 % 1 * sum(collection.weight for collection in collections)
        for collection in collections:
            remainder -= collection.weight
            if remainder < 0:
                break
        episode_count = _EPISODES_PER_POOL
        if seed % _SIMULATED_POOL_INTERVAL == 0:
            collection = simulation.simulate_collection(collection, generator)
            collections = []
            episode_count //= 3
        chosen = [collection]
        name = collection.name
        pool = pools.draw_pool(collection, collections, generator)
        candidate_counts = generator.choices(_CANDIDATE_COUNTS, k=episode_count)
    sampler = EpisodeSampler(pool, generator)
    episodes = [episode for episode in map(sampler.draw_episode, candidate_counts) if episode]
    return EpisodeGroup(name, {collection.language for collection in chosen}, episodes)


def _write_group(corpora: Path, directory: Path, seed: int) -> None:
    path = directory / f"{seed}.pickle"
    if not path.exists():
        with runtime.limit_blas_threads():
            group = _draw_group(corpora, seed)
        partial_path = path.with_suffix(".partial")
        partial_path.write_bytes(pickle.dumps(group))
        partial_path.rename(path)
        print(f"Pool {seed}: {len(group.episodes)} episodes of {group.collection_name}", flush=True)


def draw_groups(corpora: Path, directory: Path, pool_count: int) -> Iterator[EpisodeGroup]:
    """Yield `pool_count` groups and a third as many exact ones, cached in `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    exact_seeds = range(_FIRST_EXACT_SEED, _FIRST_EXACT_SEED + pool_count // 3)
    seeds = [*range(1, pool_count + 1), *exact_seeds]
    with ProcessPoolExecutor(runtime.get_thread_count()) as executor:
        list(executor.map(partial(_write_group, corpora, directory), seeds))
    for seed in seeds:
        yield pickle.loads((directory / f"{seed}.pickle").read_bytes())
