"""Each group's mean shares, over all periods."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.contrasts import Contrast, Estimator
from pyrotopics.analysis.estimates.estimate import Estimate, judged


def group_shares(estimator: Estimator, by: Hashable, labels: list[str]) -> pd.DataFrame:
    groups, contrasts = estimator.prevalence.by(by), []
    for shares in groups.values():
        periods = np.flatnonzero(shares.sizes)
        contrasts.append(Contrast(shares, periods, [shares.sizes[periods] / shares.sizes.sum()]))
    table = judged(Estimate.joined(estimator.all_of(contrasts)), "share", estimator.prob)
    sizes = [shares.sizes.sum() for shares in groups.values()]
    columns = {
        "group": [group for group in groups for _ in labels],
        "topic": table["topic"],
        "label": labels * len(groups),
        "num_documents": np.repeat(sizes, len(labels)),
    }
    shares = table[["share", "lower", "upper", "rerun_lower", "rerun_upper"]].clip(0, 1)
    return pd.DataFrame(columns).join(shares)
