"""The catalogue's tables, in format 3.

Names of files are bytes, and JSON is ASCII, so that any name can be stored. Digests are bytes,
boxes are JSON lists in the photograph's frame, and moments are milliseconds since 1970.

A table, an index or a last column that is added here is added to each older catalogue when that is
opened, with NULL in the column. Any other change needs a migration of its own.
"""

FORMAT_VERSION = 3
APPLICATION = 0x4353494D  # "CSIM", in SQLite's header.

# Every table also has the key `number`, which is never used twice.
TABLES = {
  "settings": ("key TEXT UNIQUE", "value TEXT"),
  # An indexed folder. `relative` leads to it from the index, and `prefix` starts its files' ids.
  "roots": ("absolute BLOB", "relative BLOB", "prefix BLOB"),
  "files": (
    "root INT", "name BLOB", "size INT", "mtime_ns INT", "ctime_ns INT", "sidecar INT",
    "digest BLOB",
    "photograph INT",  # NULL if it has a `fault`.
    "orientation INT",  # NULL if it has not been read since format 1.
    "time INT",  # Seconds since 1970, by the camera's clock.
    "camera TEXT",
    "since INT",  # When this photograph was first seen under this name.
    "is_twin INT",  # It is a RAW file or a Live Photo's clip, and the same shot is beside it.
    "fault TEXT",  # Why its content cannot be decoded. Faults that may pass are not stored.
    "frame INT",  # A clip has a row for each of its frames that is a photograph.
    "frame_rate REAL", "seconds REAL",  # Of the clip.
    "damage TEXT",  # What is wrong with a file that is searched as far as it goes.
    "reading INT",  # `inventory.READING`, when its time, camera and fault were last read.
  ),
  "former_files": ("root INT", "name BLOB", "photograph INT", "since INT"),
  "photographs": (
    "pixels BLOB UNIQUE",  # Its identity. NULL until a file of it has been read.
    "digest BLOB",  # Of its main file, or its last one.
    "width INT", "height INT", "orientation INT",  # The frame of its boxes, as far as it is known.
    "file INT",  # Its main file, of all its copies.
    "name BLOB",  # How to call it if it has no file. Empty for a dropped picture.
    "was_indexed INT",
    "signature BLOB",  # Format 1's thumbnail, until `pixels` is known.
    "file_time INT",  # The earliest date that a file of its clip has had, as a local time.
  ),
  # Every file that a photograph ever had, and how that was turned from a moment on.
  "digests": ("digest BLOB", "photograph INT", "orientation INT", "since INT"),
  "parts": ("name TEXT UNIQUE", "recipe TEXT", "arrays BLOB", "file TEXT", "stamp TEXT"),
  "spans": ("part INT", "records BLOB"),  # `vectors.SPAN` records. The last of a photograph stands.
  # A category's row stays when it is forgotten or merged, and so its class number is kept.
  "categories": ("key TEXT UNIQUE", "query TEXT", "notes TEXT", "is_listed INT"),
  "former_names": ("key TEXT UNIQUE", "category INT"),
  "marks": (
    "category INT", "photograph INT", "box TEXT",
    "verdict TEXT",  # "withdrawn" where a mark was taken back or moved away.
    "changed INT",
    "spelling TEXT",  # Of the category, as it was given.
    "moved_to INT",  # The mark that had this box before it was moved.
  ),
  # Every verdict that was ever given, by which an undated one is known when it comes again.
  "verdicts": ("category INT", "photograph INT", "box TEXT", "verdict TEXT"),
  "crops": ("photograph INT", "box TEXT", "region TEXT", "jpeg BLOB"),
  # What a column makes of a marked box that is not among the stored ones.
  "descriptions": ("photograph INT", "box TEXT", "fingerprint TEXT", "record BLOB"),
  "answers": (
    "photograph INT",
    "about INT",  # The category of a yes or a no. 0 where it names all that the photograph holds.
    "holds TEXT",  # A JSON list of categories. NULL where the answer was taken back.
    "changed INT",
  ),
  # A row of the user's table. `name` is its folder in the root, and the times are in ISO's form.
  "stations": (
    "root INT", "name BLOB", "station TEXT", "latitude REAL", "longitude REAL", "starts TEXT",
    "ends TEXT", "months INT", "seconds INT", "time_zone TEXT",
  ),
  # The moment that an import chose for a mark or answer whose own date would not do.
  "dates": ("key TEXT UNIQUE", "changed INT"),
}  # fmt: skip

INDEXES = (
  "UNIQUE INDEX files_by_name ON files (root, name, coalesce(frame, -1))",
  "INDEX files_by_photograph ON files (photograph)",
  "INDEX former_files_by_name ON former_files (root, name)",
  "INDEX digests_by_digest ON digests (digest)",
  "INDEX digests_by_photograph ON digests (photograph)",
  "UNIQUE INDEX marks_by_box ON marks (photograph, category, box)",
  "UNIQUE INDEX verdicts_by_box ON verdicts (photograph, category, box, verdict)",
  "UNIQUE INDEX crops_by_box ON crops (photograph, box)",
  "UNIQUE INDEX descriptions_by_box ON descriptions (photograph, box, fingerprint)",
  "UNIQUE INDEX answers_by_question ON answers (photograph, about)",
)

# These are small, and so are checked whenever an index is opened.
ESSENTIAL = ("settings", "roots", "parts", "categories", "former_names", "marks", "answers")
# A change to one of these is a change to what can be searched.
OF_CONTENTS = frozenset({"roots", "files", "parts", "spans", "stations"})


def columns(table: str) -> list[str]:
  return ["number", *(column.split()[0] for column in TABLES[table])]


def creation(table: str) -> list[str]:
  """Returns the SQL that makes one empty table, without its indexes."""
  declared = ", ".join(TABLES[table])
  return [
    f"CREATE TABLE {table} (number INTEGER PRIMARY KEY AUTOINCREMENT, {declared})",
    f"INSERT INTO checksums VALUES ('{table}', 0)",
  ]


def script() -> str:
  """Returns the SQL that makes an empty catalogue."""
  statements = [
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE checksums (name TEXT PRIMARY KEY, total INT)",
    *(statement for table in TABLES for statement in creation(table)),
    *(f"CREATE {index}" for index in INDEXES),
  ]
  return ";".join(statements)
