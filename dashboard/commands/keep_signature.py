"""Choose a signature as signature does, and keep it under a name."""

from functools import partial

from cohortlens.dashboard.commands import keep

add_arguments = partial(keep.add_arguments, kind="signature")
run = partial(keep.run, kind="signature")
