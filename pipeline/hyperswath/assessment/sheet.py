"""A drawn sample as points with an empty class column, and as a file."""

import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from hyperswath.assessment.sampling import Drawn
from hyperswath.errors import InputError
from hyperswath.labels import placing
from hyperswath.scene.grid import Grid
from hyperswath.store.locations import Location

_DEGREES = "EPSG:4326"


def check_suffix(output: Location, grid: Grid) -> None:
    suffix = output.suffix.lower()
    if suffix not in (".gpkg", ".geojson", ".csv"):
        raise InputError(f"Cannot tell the format of {output}. End its name in .gpkg, .geojson or .csv.")
    if suffix == ".geojson" and not _on_earth(grid):
        raise InputError(
            f"{output} would need longitude and latitude, which the map lacks. Use .gpkg or .csv."
        )


def as_points(drawn: Drawn, grid: Grid) -> gpd.GeoDataFrame:
    """Pixel centres in the map's CRS."""
    count = len(drawn.rows)
    columns = {"point": np.arange(1, count + 1), "class": np.full(count, None), **drawn.strata.columns()}
    centres = gpd.points_from_xy(*placing.to_map(grid, drawn.columns + 0.5, drawn.rows + 0.5))
    return gpd.GeoDataFrame(columns, geometry=centres, crs=grid.crs if placing.is_placed(grid) else None)


def write_points(points: gpd.GeoDataFrame, drawn: Drawn, grid: Grid, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".gpkg":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            points.to_file(path, layer="sample", dataset_options={"VERSION": "1.3"})  # for GDAL before 3.7
    elif suffix == ".geojson":
        points.to_crs(_DEGREES).to_file(path)
    else:
        places = {"row": drawn.rows, "column": drawn.columns}
        if _on_earth(grid):
            degrees = points.geometry.to_crs(_DEGREES)
            places = {"longitude": degrees.x, "latitude": degrees.y}
        table = pd.DataFrame(points.drop(columns="geometry"))
        pd.concat([table.iloc[:, :2], pd.DataFrame(places), table.iloc[:, 2:]], axis=1).to_csv(
            path, index=False
        )


def _on_earth(grid: Grid) -> bool:
    return (
        placing.is_placed(grid) and grid.crs is not None and not grid.crs.startswith(("LOCAL_CS", "ENGCRS"))
    )
