"""Filling a template to make one self-contained page. Users' text is escaped everywhere."""

import base64
from pathlib import Path

import jinja2

from comparative_sim.errors import InputError


def data_uri(content: bytes, kind: str = "jpeg") -> str:
  """Returns an address that holds the image itself."""
  return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write(path: Path, template: str, **values: object) -> None:
  """Writes the page that `templates/<template>` makes of `values`."""
  environment = jinja2.Environment(
    loader=jinja2.PackageLoader("comparative_sim.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
  )
  environment.filters.update(data_uri=data_uri, commas="{:,}".format)
  environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
  page = environment.get_template(template).render(values)
  try:
    path.write_text(page, encoding="utf-8", errors="replace")
  except OSError as error:
    raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
