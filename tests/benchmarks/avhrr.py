"""Time `ingest` and `composite` beside the plain xarray recipe, on generated full-size global files.

python -m tests.benchmarks.avhrr [--folder DIR] [--days 31] [--repeats 3]
"""

import argparse
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path

from tests.benchmarks.harness import Cost, header, measure, row

AFRICA = (-20, -35, 53, 38)
FIRST = date(2010, 12, 1)
BANDS = {
    "red": "SREFL_CH1",
    "nir": "SREFL_CH2",
    "ref3": "SREFL_CH3",
    "bt3": "BT_CH3",
    "bt4": "BT_CH4",
    "bt5": "BT_CH5",
}


def generate_day(folder, day):
    """Noisy values over every chunk that Africa touches. As in the record, the sea is flagged and empty."""
    import numpy as np

    from hyperswath.archive.example import landscape, observe
    from hyperswath.archive.generated import record_name, write_record
    from hyperswath.store.tiling import Window

    path = folder / record_name(day)
    if not path.exists():
        window = Window(0, 2400, 3600, 4800)
        cover = landscape(window.shape)
        layers = observe(cover, day)
        layers |= {name: np.where(cover == 0, -9999, layers[name]) for name in layers if name != "QA"}
        write_record(path.with_suffix(".draft"), day, window, layers)
        path.with_suffix(".draft").rename(path)
    return path


def recipe(source, output):
    """What one would write with xarray alone: open, cut, mask, pick the greenest day, save."""
    import xarray as xr

    days = xr.open_mfdataset(sorted(Path(source).glob("*.nc")), chunks={}, data_vars="minimal")
    west, south, east, north = AFRICA
    days = days.sel(latitude=slice(north, south), longitude=slice(west, east))
    flags = days.QA.fillna(-1).astype("int32")
    clear = (flags & 0b11_0101_0110 == 0) & (abs(days.VZEN) <= 50)
    bands = days[list(BANDS.values())].where(clear)
    bands["ndvi"] = (bands.SREFL_CH2 - bands.SREFL_CH1) / (bands.SREFL_CH2 + bands.SREFL_CH1)
    best = bands.ndvi.fillna(-2).argmax("time")
    chosen = xr.DataArray(range(days.sizes["time"]), dims="time") == best
    composite = bands.where(chosen).max("time")
    composite["day"], composite["count"] = best, bands.ndvi.count("time")
    composite.chunk(latitude=-1, longitude=-1).to_zarr(output, mode="w")


def project(folder, files):
    """A fresh project for Africa, whose source links to the files."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "source").mkdir(parents=True)
    for file in files:
        (folder / "source" / file.name).symlink_to(file)
    text = '[source]\nkind = "noaa-reflectance"\nlocation = "source"\n[region]\nname = "africa"\n'
    (folder / "project.toml").write_text(text)
    return folder / "project.toml"


def ours(file):
    """Both commands, each as a process of its own. `composite` writes the year's metrics too."""
    costs = [
        measure([sys.executable, "-m", "hyperswath", step, file, "--quiet"])
        for step in ("ingest", "composite")
    ]
    seconds, cpu_seconds, peaks = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(peaks))


def agreement(archive, theirs):
    """The share of the recipe's cells at which the two NDVI agree to the last stored digit."""
    import numpy as np
    import xarray as xr

    mine = xr.open_zarr(archive / "composites" / f"{FIRST:%Y-%m}.zarr").ndvi.values
    other = xr.open_zarr(theirs).ndvi.values
    return np.mean(np.abs(mine - other)[~np.isnan(other)] <= 1e-4)


def show(title, cost):
    row(title, f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_bytes / 2**20:,.0f}")


def compare(folder, days, repeats):
    month = [FIRST + timedelta(day) for day in range(days)]
    earlier = [FIRST.replace(month=number) for number in range(1, 12)]
    (folder / "files").mkdir(parents=True, exist_ok=True)
    # Other processes do this, as a child would start with our peak of memory.
    with ProcessPoolExecutor() as pool:
        files = list(pool.map(generate_day, [folder / "files"] * (days + 11), month + earlier))
    month, earlier = files[:days], files[days:]

    header("Africa, reflectance", "Time, s", "CPU, s", "Peak memory, MiB")
    ours(project(folder / "warm", month[:1]))
    show(f"ingest and composite, {days // 4} days", ours(project(folder / "week", month[: days // 4])))
    mine = min(ours(project(folder / "month", month)) for _ in range(repeats))
    show(f"ingest and composite, {days} days", mine)
    command = [sys.executable, "-W", "ignore", "-m", "tests.benchmarks.avhrr", "--recipe"]
    theirs = measure([*command, folder / "month/source", folder / "recipe.zarr"], repeats)
    show(f"xarray, {days} days", theirs)
    for title, before in (("a month", month[:-1]), ("twelve months", earlier + month[:-1])):
        file = project(folder / "growing", before)
        ours(file)
        (file.parent / "source" / month[-1].name).symlink_to(month[-1])
        show(f"one more day, onto {title}", ours(file))
    print(f"\nxarray takes {theirs.seconds / mine.seconds:.1f} times as long.")
    print(f"NDVI agrees at {agreement(folder / 'month/archive', folder / 'recipe.zarr'):.3%} of its cells.")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for the next time")
    parser.add_argument("--days", type=int, default=31, choices=range(4, 32), metavar="4..31")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--recipe", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.recipe:
        return recipe(*options.recipe)
    with tempfile.TemporaryDirectory() as folder:
        return compare((options.folder or Path(folder)).resolve(), options.days, options.repeats)


if __name__ == "__main__":
    main()
