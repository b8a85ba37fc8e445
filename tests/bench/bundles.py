"""The pictures of the media benchmark in bundles of each size, in MongoDB's cache and beyond it."""
from measure import report
from media import measure

SIZES = ("256K", "1M", "2M", "4M", "8M")


def run(rounds):
    for cache_gb in (4, 0.5):
        results = [[measure(f"bundles={size}", cache_gb) for size in SIZES] for _ in range(rounds)]
        print(f"MongoDB with a cache of {cache_gb} GiB")
        for index, size in enumerate(SIZES):
            for step in ("writing", "reading"):
                report(f"bundles of {size}, {step}, s", [row[index][step] for row in results], 1)
