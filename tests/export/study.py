"""A small study of two stations, in which a person has answered every photograph."""

import datetime

from PIL import Image

from comparative_sim.export.survey import Occurrence
from comparative_sim.index import marks
from comparative_sim.index.photographs import Photograph
from comparative_sim.index_api import Index
from comparative_sim.photos.regions import Photo
from tests.export.world import scene

START = datetime.datetime(2024, 3, 10, 21)
HOSTILE = "<img src=x onerror=alert(1)> é"
STATIONS = """folder,station,latitude,longitude,start,end,time_zone
slow,north,52.12345,5.76543,2024-03-01,2024-03-20,Europe/Amsterdam
pair,pair,-33.94321,-70.61234,2024-03-01,2024-03-30,UTC-3
"""

_DAY = 24 * 60 * 60
_PHOTOGRAPHS = {  # Seconds from the start, and what each holds.
  **{f"slow/{n}.jpg": (65 * n, ["fox"]) for n in range(6)},
  "slow/empty..jpg": (_DAY, []),
  "slow/walker.jpg": (10 * _DAY, ["fox", "person"]),
  **{f"pair/{side}/{n}.jpg": (n, ["fox"]) for side in ("left", "right") for n in range(2)},
  "pair/left/undated.jpg": (None, [HOSTILE]),
}


def build(folder):
  for seed, (name, (seconds, _)) in enumerate(_PHOTOGRAPHS.items()):
    (path := folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if seconds is not None:
      time = START + datetime.timedelta(seconds=seconds)
      exif.get_ifd(0x8769)[0x9003] = f"{time:%Y:%m:%d %H:%M:%S}"
    scene(5 * seed).save(path, exif=exif)
  (table := folder / "stations.csv").write_text(STATIONS)
  index = Index.build(folder / "photos", folder / "index", preset="windows", stations=table)
  for name, (_, holds) in _PHOTOGRAPHS.items():
    index.answer([marks.digest(folder / "photos" / name)], holds)
  return index


def occurrence(number, minutes, category="fox", station="a", probability=None, event=None):
  """A person has confirmed it, unless it has a `probability`."""
  time, photo = START + datetime.timedelta(minutes=minutes), Photo(f"{number}.jpg", None, 4, 3)
  photograph = Photograph(number, "", photo, time, "", event or number, (), station)
  return Occurrence(photograph, category, probability or 1.0, probability is None)
