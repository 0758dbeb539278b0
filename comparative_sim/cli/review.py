"""Search an index and mark the hits, on a live page that learns from each mark.

comparative-sim review --index=my.index --category=serval --like=leopard
"""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import urllib.parse
import webbrowser

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import progress
  from comparative_sim.review import server
  from comparative_sim.search import query, session


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index, which also keeps the marks.", required=True)
  flags.texts("category", "NAMES", 'What to start on, as "a; b". The page can also ask.')
  flags.texts("like", "NAMES", 'What it resembles, as "a; b".')
  flags.texts("unlike", "NAMES", "What it should not be taken for.")
  flags.text("description", "TEXT", "A few words on how it looks.")
  flags.switch("use_name", "The name means nothing, as with a part number.", default=True)
  flags.number("port", "N", "The port. By default, or with 0, any free one.", default=0, high=65535)
  flags.switch("browser", "Only print the address.", default=True)


def main(args: options.Arguments) -> str:
  index = session.Index(args.index)
  if not index.root.is_dir():
    raise InputError(
      f"The photographs of {args.index} are no longer at {index.root}. If they have moved: "
      f"{layout.command('index', data='NEW_PLACE', index=args.index)}"
    )
  asked = _queries(args, index)
  page = server.Server(index, args.port)
  for each in asked:
    index.ask(each)
  start = f"#category={urllib.parse.quote(asked[0].category, errors='replace')}" if asked else ""
  address = page.address + start
  progress.log.info("The page is at this address. Each mark is stored at once. Ctrl-C stops.")
  print(address, flush=True)
  if args.browser:  # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
  with contextlib.suppress(KeyboardInterrupt):
    page.run()
  export = layout.command("export", index=args.index, format="coco", out="labelled")
  return f"\nTo write what you confirmed: {export}"


def _queries(args: options.Arguments, index: session.Index) -> list[query.Query]:
  """What the flags do not say of a category stays as the index has it."""
  like, unlike = options.items(args.like), options.items(args.unlike)
  words = {"like": like, "unlike": unlike, "description": args.description}
  given = {field: value for field, value in words.items() if value}
  given |= {} if args.use_name else {"use_name": False}
  if given and not args.category:
    raise InputError("Say what these words are about, with --category=NAME.")
  stored = {names.fold(each.category): each for each in index.queries()}
  return [
    dataclasses.replace(stored.get(names.fold(name)) or query.Query(name), **given)
    for name in options.items(args.category)
  ]
