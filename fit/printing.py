"""A comparison in the terminal."""

from pathlib import Path

from fit.results.comparison import Comparison
from fit.results.fit import TOTAL
from fit.results.verdict import (
    answer,
    exclusion_summary,
    fit_warnings,
    leads_of_best,
    readable_leads,
    readable_ranking,
)
from lookalike.progress import print_table, terminal

MAX_NOTES = 12


def print_comparison(comparison: Comparison, out: Path) -> None:
    console, table = terminal(), comparison.table
    for note in comparison.notes[:MAX_NOTES]:
        console.print(note, soft_wrap=True)
    if len(comparison.notes) > MAX_NOTES:
        console.print(f"The report has {len(comparison.notes) - MAX_NOTES} more notes.")
    print_table(exclusion_summary(comparison), "Trials")
    if len(comparison.categories) > 1:
        print_table(readable_ranking(table[table["category"] != TOTAL]), "By category")
    print_table(readable_ranking(comparison.ranking).drop(columns="category"), "In total")
    if len(leads := leads_of_best(comparison)):
        title = f"Would {leads['model'].iloc[0]} win again, with new people and images?"
        print_table(readable_leads(leads).drop(columns=["category", "model"]), title)
    for line in [*fit_warnings(comparison), *answer(comparison), f"Report: {out / 'report.html'}"]:
        console.print(line, soft_wrap=True)
