"""`mvcpipe predict`: assign new samples to a saved model's clusters."""

import sys
from argparse import Namespace

from mvcpipe.analysis.dataset_summary import format_dataset_summary
from mvcpipe.analysis.output import FIXED_POINT_FORMAT, MODEL_FILE, check_output_paths, write_table
from mvcpipe.analysis.tables import build_label_table
from mvcpipe.cli.parser import get_read_options
from mvcpipe.errors import InputError
from mvcpipe.evaluation.confidence import predict_with_confidence
from mvcpipe.evaluation.spreadsheet import write_csv
from mvcpipe.files import write_file_atomically
from mvcpipe.io.inputs import list_input_paths
from mvcpipe.io.read import read_like
from mvcpipe.methods.registry import load
from mvcpipe.training.runtime import runtime


def run_command(args: Namespace) -> None:
    model_path = args.model / MODEL_FILE if args.model.is_dir() else args.model
    input_paths = [model_path, *list_input_paths(args.files, get_read_options(args))]
    check_output_paths([args.out] if args.out else [], input_paths, args.overwrite)
    model = load(model_path)
    if not hasattr(model, "predict"):
        raise InputError(
            f"{model_path} holds a {type(model).__name__}, which is transductive and cannot assign new "
            "samples. Cluster the training samples and the new samples together, or use --method consensus."
        )
    view_paths = [None if path == "-" else path for path in args.files]
    dataset = read_like(model.layout_, view_paths, **get_read_options(args))
    print(format_dataset_summary(dataset), file=sys.stdout if args.out else sys.stderr, flush=True)
    with runtime(progress=True, device=args.device):
        labels, confidence = predict_with_confidence(model, dataset)
    label_table = build_label_table(dataset.samples, labels, confidence, labels_by_k={})
    if not args.out:
        write_csv(sys.stdout, [label_table], FIXED_POINT_FORMAT)
        return
    with write_file_atomically(args.out) as temporary_path:
        write_table(temporary_path, [label_table], FIXED_POINT_FORMAT)
    print(f"Wrote {args.out}.")
