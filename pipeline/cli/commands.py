"""Each command: one call of a public function, and the printing of its result.

`parser` says what each does. A command returns its exit status, or None for 0. The imports are
inside the functions, so that a command loads only what it uses.
"""

import json
import sys
from argparse import Namespace
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.batch import PhotoResult
    from pipeline.recipe import Recipe

_OVERRIDES = ("model", "backgrounds", "renderer", "seed")


def demo(args: Namespace) -> int:
    from pipeline.demo import demo

    result = demo(args.photos, args.output, overwrite=args.overwrite)
    status = max([_print_result(photo, as_json=False) for photo in result.photos], default=0)
    print(result)
    return status


def new(args: Namespace) -> None:
    from pipeline.new import new_recipe

    new_recipe(args.model, args.output, allow_outside=args.allow_outside, overwrite=args.overwrite)
    _tell(f"Wrote {args.output}. Look at its samples with `chamferlab preview`.")


def preview(args: Namespace) -> None:
    from pipeline.preview import preview

    preview(_recipe(args), args.output)
    _tell(f"Wrote {args.output}.")


def render(args: Namespace) -> None:
    from pipeline.render import render

    dataset = render(
        _recipe(args), args.output, count=args.count, overwrite=args.overwrite, **_cluster(args)
    )
    _tell(f"{args.output} holds {len(dataset):,} samples.")


def export(args: Namespace) -> None:
    from pipeline.export import export

    splits = export(
        args.dataset, args.output, args.format, jpeg=args.jpeg, overwrite=args.overwrite
    )
    counts = ", ".join(f"{count:,} {split}" for split, count in splits.items())
    _tell(f"Wrote {args.output}, with {counts} images.")


def learn(args: Namespace) -> None:
    from pipeline.learn import learn

    detector = learn(
        _recipe(args), args.output, data=args.data, overwrite=args.overwrite, **_cluster(args)
    )
    _tell(f"{args.output} holds {len(detector.templates):,} templates.")


def match(args: Namespace) -> int:
    from pipeline.batch import match_photos
    from pipeline.matcher import Matcher

    options = _given(args, "top", "measure", "threshold", "deform")
    options |= _given(args, "smallest", "native", "approximate")
    matcher = Matcher.open(args.detector)
    results = match_photos(matcher, args.images, draw=args.draw, threads=args.threads, **options)
    return _print_results(results, args.json)


def find(args: Namespace) -> int:
    from pipeline.batch import find_in_photos
    from pipeline.matcher.drawing import Finder, FindSettings

    settings = _given(args, "cost", "segments", "deform", "threshold")
    settings |= _given(args, "rotation", "mirror", "stretch", "min_size", "max_size")
    results = find_in_photos(
        Finder(args.drawing, FindSettings(**settings)),
        args.images,
        draw=args.draw,
        threads=args.threads,
        top=args.top,
        edge_map=args.edge_maps,
    )
    return _print_results(results, args.json)


def evaluate(args: Namespace) -> None:
    from pipeline.evaluate import evaluate
    from pipeline.evaluation.tables import summary

    options = _given(args, "labels", "rule", "count", "report", *_OVERRIDES)
    evaluation = evaluate(args.detector, **options, **_cluster(args))
    print(json.dumps(evaluation.as_dict()) if args.json else summary(evaluation))
    if args.report:
        _tell(f"Wrote {args.report}.")


def info(args: Namespace) -> None:
    from pipeline.stores.describe import describe_store, is_store

    if is_store(args.path):
        print(describe_store(args.path))
    else:
        from pipeline.model_info import describe_model

        print(describe_model(args.path, allow_outside=args.allow_outside))


# Those that run numba's kernels. The demo gives its own notice.
COMPILING = (new, preview, render, learn, match, find, evaluate)


def _recipe(args: Namespace) -> "Recipe":
    from pipeline.recipe import load_recipe

    return load_recipe(args.recipe, **_given(args, *_OVERRIDES))


def _cluster(args: Namespace) -> dict[str, Any]:
    return {"workers": args.workers, "client": args.scheduler}


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """Return the options that the user gave, so that each default is written in one place."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _print_results(results: "Generator[PhotoResult]", as_json: bool) -> int:
    """Print each result as it comes, and return 1 if any photo could not be read."""
    with closing(results):
        return max((_print_result(result, as_json) for result in results), default=0)


def _print_result(result: "PhotoResult", as_json: bool) -> int:
    if result.error:
        _tell(f"error: {result.error}")
    if as_json:
        print(json.dumps(result.as_dict()), flush=True)
    elif not result.error:
        print(result, flush=True)
    return int(bool(result.error))
