"""The pictures of the media benchmark in blocks of each size, in MongoDB's cache and beyond it."""
from media import compare


def run(rounds):
    for cache_gb in (4, 0.5):
        compare(rounds, cache_gb, [f"blocks={size}" for size in ("256K", "1M", "2M", "4M", "8M")])
