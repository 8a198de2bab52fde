"""What users may type."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pipeline.cli import commands

_STEPS = """\
from a 3D model to matches:
  chamferlab new --model part.stl -o part.toml
  chamferlab preview part.toml -o part.png
  chamferlab learn part.toml -o part.zarr
  chamferlab match part.zarr photos/ --draw found/

`chamferlab COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


class _Version(argparse.Action):
    """Like argparse's own, but looks the version up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print("chamferlab", version("chamferlab"))
        parser.exit()


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    """Return a command line's arguments, whose `run` is the command to call with them."""
    parser = _Parser(
        prog="chamferlab",
        description="Turn a 3D model into a working detector, with no labelled photo.",
        epilog=_STEPS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.set_defaults(run=lambda _: parser.print_help())
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for run, add_arguments, summary in (
        (commands.demo, _demo, "learn a small hand detector and show what it finds"),
        (commands.new, _new, "write a recipe for a 3D model"),
        (commands.preview, _preview, "draw a recipe's samples and templates on one sheet"),
        (commands.render, _render, "render a labelled dataset"),
        (commands.export, _export, "convert a dataset to COCO or YOLO"),
        (commands.learn, _learn, "learn a detector from renders"),
        (commands.match, _match, "find a detector's objects in photos"),
        (commands.find, _find, "find a drawn shape in photos, with no learning"),
        (commands.evaluate, _evaluate, "measure a detector on unseen renders or labelled photos"),
        (commands.info, _info, "describe a detector, a dataset or a 3D model"),
    ):
        command = subparsers.add_parser(
            run.__name__, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        command.set_defaults(run=run)
        add_arguments(command)
    if "" in words:
        # As a path, an unset shell variable would stand for the current folder.
        parser.error("an argument is empty")
    if not words or words[0] not in subparsers.choices:
        return parser.parse_args(words)
    command = subparsers.choices[words[0]]
    arguments, left_over = command.parse_known_args(words[1:])
    # An option between two photos needs the second way, which can lose a "--" that comes first.
    return command.parse_intermixed_args(words[1:]) if left_over else arguments


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="*", metavar="PHOTO", help="your own photos, or folders")
    parser.add_argument(
        "-o", "--output", metavar="DIR", default="chamferlab-demo", help="default: %(default)s"
    )
    _add_overwrite(parser, "the detector of an earlier demo")


def _new(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE", required=True, help="glTF, GLB, URDF, OBJ, STL, PLY or DAE"
    )
    _add_output(parser, "RECIPE.toml")
    _add_outside(parser)
    _add_overwrite(parser, "an existing recipe")


def _preview(parser: argparse.ArgumentParser) -> None:
    _add_recipe(parser)
    _add_output(parser, "SHEET.png")
    _add_overrides(parser)


def _render(parser: argparse.ArgumentParser) -> None:
    _add_recipe(parser)
    _add_output(parser, "DATA.zarr")
    _add_count(parser, "how many samples; by default, those that `learn` uses")
    _add_overwrite(parser, "a dataset of another recipe")
    _add_overrides(parser)
    _add_cluster(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATA.zarr", help="what `render` wrote")
    parser.add_argument("--format", choices=("coco", "yolo"), required=True)
    _add_output(parser, "DIR")
    parser.add_argument("--jpeg", action="store_true", help="smaller images than the exact PNG")
    _add_overwrite(parser, "an earlier export")


def _learn(parser: argparse.ArgumentParser) -> None:
    _add_recipe(parser)
    _add_output(parser, "DETECTOR.zarr")
    parser.add_argument("--data", metavar="DATA.zarr", help="read samples instead of rendering")
    _add_overwrite(parser, "a detector of another recipe")
    _add_overrides(parser)
    _add_cluster(parser)


def _match(parser: argparse.ArgumentParser) -> None:
    _add_detector(parser)
    _add_search(parser)
    parser.add_argument(
        "--measure",
        choices=("chamfer", "feature", "data", "verified"),
        help="the score to rank by; by default verified if the detector has it, else data",
    )
    _add_deform(parser, "bend each outline to the edges")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--smallest",
        type=float,
        metavar="SHARE",
        help="look for objects down to this share of the image's shorter side",
    )
    sizes.add_argument(
        "--native", action="store_true", help="search each image at its own size only"
    )
    parser.add_argument(
        "--approximate",
        action="store_true",
        help="search many templates faster, at the risk of missing the best",
    )


def _find(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("drawing", metavar="DRAWING", help="a line drawing, silhouette or cut-out")
    _add_search(parser)
    parser.add_argument("--edge-maps", action="store_true", help="the images are edge maps")
    parser.add_argument(
        "--cost", choices=("oriented", "ocm", "ocm-sine", "dcm"), help="the chamfer cost"
    )
    parser.add_argument(
        "--segments", action="store_true", default=None, help="match line segments, not points"
    )
    _add_deform(parser, "let the drawing bend; 0 keeps it rigid")
    parser.add_argument(
        "--rotation", type=float, metavar="DEG", help="search this far each way; 180 is all round"
    )
    parser.add_argument(
        "--mirror", action="store_true", default=None, help="search the mirror image too"
    )
    parser.add_argument(
        "--stretch",
        type=float,
        metavar="FACTOR",
        help="how far the aspect may differ; 1 is not at all",
    )
    for end, word in (("min", "smallest"), ("max", "largest")):
        parser.add_argument(
            f"--{end}-size",
            type=float,
            metavar="SHARE",
            help=f"the {word} object's diagonal, as a share of the image's shorter side",
        )


def _evaluate(parser: argparse.ArgumentParser) -> None:
    _add_detector(parser)
    parser.add_argument(
        "--labels", metavar="CSV", help="use photos, listed as file,label,x0,y0,x1,y1"
    )
    parser.add_argument(
        "--rule",
        choices=("iou", "loose"),
        default="iou",
        help="when a box is right: IoU of 0.4 (default), or centred in a loosely drawn square",
    )
    _add_count(parser, "how many unseen renders; default: 1000")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--report", metavar="FILE.html", help="write plots and pictures")
    _add_overrides(parser)
    _add_cluster(parser)


def _info(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="STORE_OR_MODEL")
    _add_outside(parser)


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a TOML file, or a shipped recipe: paper, hands, signs"
    )


def _add_detector(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("detector", metavar="DETECTOR.zarr", help="what `learn` wrote")


def _add_output(parser: argparse.ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", metavar=metavar, required=True, help="what to write")


def _add_overwrite(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("--overwrite", action="store_true", help=f"replace {what}")


def _add_count(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--count", type=_at_least(1), metavar="N", help=help)


def _add_outside(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-outside", action="store_true", help="let a model use files outside its folder"
    )


def _add_deform(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--deform",
        type=int,
        choices=range(4),
        metavar="N",
        help=f"0 to 3 extended points on each side, to {purpose}",
    )


def _add_overrides(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("in place of the recipe's")
    group.add_argument("--model", metavar="FILE", help="a 3D model")
    group.add_argument("--backgrounds", metavar="DIR", help="a folder or URL of photos")
    group.add_argument("--renderer", metavar="NAME", help="raster or pyrender")
    group.add_argument("--seed", type=_at_least(0), metavar="N")


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to run").add_mutually_exclusive_group()
    group.add_argument(
        "--workers", type=_at_least(1), metavar="N", help="on this machine; default: one a core"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="on a running Dask cluster")


def _add_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="files or folders")
    parser.add_argument(
        "--top",
        type=_at_least(1),
        metavar="K",
        help="list the K best whatever their score; by default, all that pass the threshold",
    )
    parser.add_argument("--threshold", type=float, metavar="SCORE", help="the least score to list")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each image")
    parser.add_argument("--draw", metavar="DIR", help="write each image with its matches drawn")
    parser.add_argument("--threads", type=_at_least(1), metavar="N", help="default: one a core")


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse
