"""`hyperswath doctor`."""

import click

from hyperswath.runtime.options import DEVICES


@click.command("doctor")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--scheduler", metavar="ADDRESS", help="Check this cluster's workers instead of starting one.")
@click.option("--device", type=click.Choice(DEVICES), default="auto", help="With cuda, a GPU must work.")
def command(paths: tuple[str, ...], scheduler: str | None, device: str) -> None:
    """Check a real worker's versions, paths, threads and GPU.

    Each PATH is a file, folder or URL that workers must reach; by default, the current folder. To check a
    cluster's nodes, submit this command: hyperswath submit slurm --wait -- doctor
    """
    from hyperswath.jobs.doctor import examine

    healthy = True
    for check, passed, text in examine(scheduler, paths or ["."], device):
        click.echo(f"{'ok' if passed else 'FAIL':<5}{check:<10}{text}")
        healthy &= passed
    click.get_current_context().exit(0 if healthy else 1)
