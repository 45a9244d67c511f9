"""The Result that Python users get, as `cohortlens.Result`."""

from pathlib import Path
from typing import Any

import numpy as np

from cohortlens.analytics.core.result import Result
from cohortlens.data.errors import InputError


class SavableResult(Result):
    """A result that can write itself to a file. The engine's own knows nothing of the writers."""

    def save(self, path: str | Path, **settings: Any) -> None:
        """Write a figure, table or report. The extension picks the format."""
        from cohortlens.analytics.export.files import save

        save(self, Path(path), **settings)

    def to_shap(self) -> Any:
        """Its SHAP values as a `shap.Explanation`, rows by variables, for the shap package's own plots."""
        if (own := self.explanation) is None:
            raise InputError("This result has no SHAP values. Run explain to get them.")
        import shap

        rows, columns = map(range, own.x.shape)
        return shap.Explanation(
            own.shares.values.copy(),
            base_values=own.shares.base.copy(),
            data=own.x.copy(),
            display_data=np.array([[own.shown(row, column) for column in columns] for row in rows], object),
            feature_names=[variable.label for variable in own.variables],
        )
