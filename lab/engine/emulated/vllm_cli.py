"""The `vllm` command."""

from .arguments import FlexibleArgumentParser, given, make_arg_parser
from .settings import VERSION


def main(argv: list[str]) -> int:
    if argv[:2] == ["bench", "serve"]:
        from .bench import bench

        return bench(argv[2:])
    parser = FlexibleArgumentParser(prog="vllm", usage="vllm [-h] [-v] {serve,bench} ...")
    if argv[:1] != ["serve"]:
        parser.add_argument("-v", "--version", action="version", version=VERSION)
        parser.parse_args(argv)
        parser.error("the following arguments are required: subparser")
    from .serve import serve

    return serve(given(make_arg_parser(parser).parse_args(argv[1:])))
