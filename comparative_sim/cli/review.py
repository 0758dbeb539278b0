"""Name every visit from a checklist, or find one category, on a live page that learns as you go.

comparative-sim review --index=my.index --similar=checklist.csv
"""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import urllib.parse
import webbrowser

from etils import epy

from comparative_sim.cli import asking, layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import index_api, progress
  from comparative_sim.review import server


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index, which also keeps the marks.", required=True)
  asking.declare_checklist(flags)
  asking.declare_words(flags, 'What to start on, as "a; b". The page can also ask.')
  asking.declare_model(flags)
  asking.declare_filter(flags)
  asking.declare_config(flags)
  flags.number("port", "N", "The port. By default, or with 0, any free one.", default=0, high=65535)
  flags.switch("browser", "Only print the address.", default=True)


def main(args: options.Arguments) -> str:
  index = index_api.Index(args.index, model=args.model)
  if not any(root.is_dir() for root in index.roots):
    raise InputError(
      f"The photographs of {args.index} are no longer at {index.root}. If they have moved: "
      f"{layout.command('index', data='NEW_PLACE', index=args.index)}"
    )
  if not args.category and (args.like or args.unlike or args.description or not args.use_name):
    raise InputError("Say what these words are about, with --category=NAME.")
  if where := asking.where(args):
    index.snapshot().selected(where)  # Refuses a filter that matches nothing.
  page = server.Server(index, args.port, asking.config(args))
  asking.store_checklist(args, index)
  asked = asking.queries(args, index, args.category, {})
  for each in asked:
    index.ask(each)
  page.warm_up(where)
  start = {"category": asked and asked[0].category, **dataclasses.asdict(where)}
  start["view"] = args.similar and not asked and "questions"
  given = {key: value for key, value in start.items() if value}
  fragment = urllib.parse.urlencode(given, errors="replace", quote_via=urllib.parse.quote)
  address = f"{page.address}#{fragment}" if given else page.address
  progress.log.info("The page is at this address. Each answer is stored at once. Ctrl-C stops.")
  print(address, flush=True)
  if args.browser:  # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
  with contextlib.suppress(KeyboardInterrupt):
    page.run()
  if any(each.is_complete for each in index.known().values()):
    label = layout.command("label", index=args.index, out="labels")
    return f"\nTo write a name for every photograph: {label}"
  export = layout.command("export", index=args.index, format="coco", out="labelled")
  return f"\nTo write what you confirmed: {export}"
