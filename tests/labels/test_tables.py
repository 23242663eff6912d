import numpy as np
import pytest

from hyperswath import InputError
from hyperswath.labels import read_labels
from tests.labels.ground import GRID, centre, dense, features

PLACES = [(3, 4), (20, 45)]
POINTS = features([centre(*place) for place in PLACES], ["forest", "open water"]).to_crs(4326)
(A, B), (C, D) = POINTS.get_coordinates().round(6).astype(str).to_numpy()
CLEAN = f"longitude,latitude,class\n{A},{B},forest\n{C},{D},open water\n"


def read(tmp_path, text, **options):
    (tmp_path / "l.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(tmp_path / "l.csv", GRID, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , ").replace("-", "\N{MINUS SIGN}"), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("Field visit; May, 2024\n\n" + CLEAN.replace("\n", ",,\n,,,,\n\n"), {}),
        (f'Class,Lat (deg),LON\nforest,"{B.replace(".", ",")}",{A}\n"open water",{D},{C}', {}),
        (CLEAN + CLEAN, {}),
        ("row,col,label\n3,4,forest\n20.0,45,open water\n", {}),
        ("x,y,class\n619135,-410105,forest\n620365,-410615,open water\n", {"crs": "EPSG:32622"}),
        ('X;Y;cover\n619.135,0;-410 105;forest\n"620,365.0";-410615,0;open water\n', {"crs": "scene"}),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, options):
    labels = read(tmp_path, text, **options)
    assert labels.names == ("forest", "open water")
    assert [tuple(np.argwhere(dense(labels) == code).ravel()) for code in (1, 2)] == PLACES


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y,class\n619135,-410105,forest\n", {}, "which CRS"),
        ("x;y;class\n619,135;-410,105;forest\n", {"crs": "scene"}, 'line 2: x is "619,135".*thousands'),
        (CLEAN + "near the mill,3,crop\n", {}, 'line 4: longitude is "near the mill"'),
        (CLEAN.replace(".", ","), {}, "line 2, has 5 cells"),
        (CLEAN.replace("longitude,latitude", "latitude,longitude"), {}, "not swapped"),
        ("row,column,class\n1.5,2,a\n", {}, "not a whole number"),
        ("row,column,class\n40,2,a\n", {}, "has 40 rows and 50 columns"),
        ("row,column,class,class\n1,2,a,b\n", {}, 'two columns called "class"'),
        ("row,column,class\n", {}, "holds no points"),
        ("a,b,class\n1,2,a\n", {}, "no header that names coordinates"),
        ("", {}, "no header"),
        (CLEAN.replace("forest", "forêt").encode("cp1252"), {}, "CSV UTF-8"),
    ],
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)
