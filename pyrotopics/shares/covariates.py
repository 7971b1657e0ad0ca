"""The terms of a model's `covariates`, for the fitted documents and for new ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyrotopics.formulas import Design
from pyrotopics.messages import counted, option, some, warn

MAX_COVARIATES = 500  # terms


@dataclass(frozen=True)
class Covariates:
    """A fitted design, and the values that it was given. Later metadata changes neither.

    Attributes:
        varying: the places of the terms that differ between the fitted documents.
        columns: each document's values of the design's columns, when it entered the fit.
    """

    design: Design
    varying: np.ndarray
    columns: pd.DataFrame

    @classmethod
    def fitted(cls, design: Design, frame: pd.DataFrame) -> Self:
        varying = np.flatnonzero(np.ptp(design.matrix, axis=0) > 0)
        if not 0 < len(varying) <= MAX_COVARIATES:
            raise ValueError(
                f"{option('covariates', design.formula)} has {len(varying):,} terms that differ "
                f"between documents. It needs from 1 to {MAX_COVARIATES}."
            )
        return cls(Design.from_state(design.state()), varying, design.columns_of(frame))

    @property
    def formula(self) -> str:
        return self.design.formula

    def of(self, frame: pd.DataFrame) -> np.ndarray:
        """The terms in a table, with NaN for each document that has a missing or a new value."""
        return self.design.of(frame)[:, self.varying]

    def of_new(self, frame: pd.DataFrame) -> np.ndarray:
        """The same, with a warning that counts those documents."""
        values = self.of(frame)
        if missing := int(np.isnan(values[:, 0]).sum()):
            warn(
                f"A value of {some(self.design.used, 10)} is missing or new in "
                f"{counted(missing, 'document')}. Their prior is that of an average document."
            )
        return values

    def of_fitted(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.of(self.columns.iloc[rows])

    def with_documents(self, rows: np.ndarray) -> Self:
        return replace(self, columns=self.columns.iloc[rows].reset_index(drop=True))

    def extended(self, frame: pd.DataFrame) -> Self:
        """With the documents of `frame` after its own."""
        self.of_new(frame)
        columns = pd.concat([self.columns, self.design.columns_of(frame)], ignore_index=True)
        return replace(self, columns=columns)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"design": self.design.state()}


@dataclass(frozen=True)
class RefusedCovariates:
    """Those of a saved fit, if its terms cannot be computed again. Its estimates need none."""

    formula: str
    reason: str

    def refuse(self, _: Any) -> Any:
        raise ValueError(
            f"This fit's {option('covariates', self.formula[:300])} cannot be applied to "
            f"documents. {self.reason} Its topics, shares and estimates still hold. Fit again to "
            "do this."
        )

    of_new = of_fitted = extended = refuse

    def with_documents(self, rows: np.ndarray) -> Self:
        return self

    def state(self) -> dict[str, Any]:
        return dict(vars(self))


def covariates_from(state: dict[str, Any]) -> Covariates | RefusedCovariates:
    if "reason" in state:
        return RefusedCovariates(**state)
    try:
        return Covariates(Design.from_state(state["design"]), state["varying"], state["columns"])
    except ValueError as error:
        return RefusedCovariates(state["design"]["formula"], str(error))
