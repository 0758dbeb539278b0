"""Search an index and mark the hits, on a live page that learns from each mark.

comparative-sim review --index=my.index
"""

from __future__ import annotations

import contextlib
import threading
import webbrowser

from etils import epy

from comparative_sim.cli import layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import progress
  from comparative_sim.review import server
  from comparative_sim.search import session


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index, which also keeps the marks.", required=True)
  flags.number("port", "N", "The port. By default, or with 0, any free one.", default=0, high=65535)
  flags.switch("browser", "Only print the address.", default=True)


def main(args: options.Arguments) -> str:
  index = session.Index(args.index)
  if not index.root.is_dir():
    raise InputError(
      f"The photographs of {args.index} are no longer at {index.root}. If they have moved: "
      f"{layout.command('index', data='NEW_PLACE', index=args.index)}"
    )
  page = server.Server(index, args.port)
  progress.log.info("The page is at this address. Each mark is stored at once. Ctrl-C stops.")
  print(page.address, flush=True)
  if args.browser:  # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[page.address], daemon=True).start()
  with contextlib.suppress(KeyboardInterrupt):
    page.run()
  export = layout.command("export", index=args.index, format="coco", out="labelled")
  return f"\nTo write what you confirmed: {export}"
