"""The endings of image and video files' names, in lower case."""

RAW_SUFFIXES = (
  *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".srf", ".sr2", ".raf", ".orf"),
  *(".rw2", ".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".erf", ".kdc", ".mef", ".mos", ".mrw"),
)
SUFFIXES = (
  *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".mpo", ".png", ".apng", ".webp"),
  *(".bmp", ".dib", ".tif", ".tiff", ".gif", ".heic", ".heics", ".heif", ".heifs", ".hif", ".avif"),
  *(".avifs", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".ppm", ".pgm", ".pbm", ".pnm"),
  *(".pfm", *RAW_SUFFIXES),
)
VIDEO_TYPES = {
  ".avi": "video/x-msvideo", ".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/quicktime",
}  # fmt: skip
