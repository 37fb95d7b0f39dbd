"""Notice trials that were given twice, as by a copied file or a pasted block."""

import numpy as np
import pandas as pd

from lookalike.errors import InputError

CONTENT = ["participant", "category", "study_image", "test_image", "response", "rt"]
# Without trial numbers one row can repeat by chance, but not this many in the same order.
RUN_LENGTH = 4


def refuse_repeats(trials: pd.DataFrame) -> None:
    answered = trials[trials["rt"].notna()]
    # Rounded, so that a copy in milliseconds is still a copy.
    content = answered[CONTENT].assign(rt=answered["rt"].round(6))
    kind = content.groupby(CONTENT, sort=False).ngroup().to_numpy()
    first = np.unique(kind, return_index=True)[1][kind]
    repeated = first < np.arange(len(kind))
    if not repeated.any():
        return

    in_step = pd.Series(repeated & (np.diff(first, prepend=-2) == 1))
    certain = (in_step.rolling(RUN_LENGTH - 1).sum() == RUN_LENGTH - 1).to_numpy(copy=True)
    # A sorted file has no such runs, but then every row of a participant has a twin.
    has_twin = pd.Series(np.bincount(kind)[kind] > 1, answered.index)
    whole = has_twin.groupby([answered["participant"], answered["category"]]).transform("all")
    certain |= repeated & whole.to_numpy()
    if "trial" in answered:
        number = answered["trial"].fillna("").to_numpy()
        certain |= repeated & (number == number[first]) & (number != "")
    if certain.any():
        position = int(np.argmax(certain))
        copy, original = answered.iloc[position], answered.iloc[first[position]]
        raise InputError(
            f"{copy['source_file']}, row {copy['source_row']}: this trial of participant "
            f"{copy['participant']!r} is also in {original['source_file']}, row "
            f"{original['source_row']}. The same trials were given twice: remove one copy."
        )
