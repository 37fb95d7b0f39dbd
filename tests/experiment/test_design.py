import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiment.design import make_design
from experiment.study import Study
from lookalike.errors import InputError

FACTORS = ["same_identity", "viewpoint", "size"]


def design(manifest, seed=0, **study):
    """The design, with what the manifest says of each image."""
    trials = make_design(manifest, Study.checked(study), rng=np.random.default_rng(seed))
    labels = manifest.set_index("image")
    for side in ("study", "test"):
        trials = trials.join(labels.add_prefix(f"{side}_"), on=f"{side}_image")
    return trials


def spread(counts):
    return counts.max() - counts.min()


def test_the_default_is_the_papers_design(make_manifest):
    trials = design(make_manifest(list("abcde"), n_objects=50))
    assert trials["category"].tolist() == [name for name in "abcde" for _ in range(180)]
    assert trials["trial"].tolist() == list(range(1, 901))
    assert set(trials.groupby(["category", "same_identity", "viewpoint"]).size()) == {45}
    assert set(trials.groupby(["category", *FACTORS]).size()) == {22, 23}
    assert set(trials.groupby(["category", "size"]).size()) == {90}
    for side in ("study_object", "test_object"):
        uses = trials.groupby(["category", "same_identity", side]).size()
        assert (len(uses), set(uses)) == (5 * 2 * 50, {1, 2})
    repeats = (trials["same_identity"] == trials["same_identity"].shift()).mean()
    assert repeats == pytest.approx(0.5, abs=0.06)


@settings(max_examples=30)
@given(st.integers(1, 70), st.integers(2, 7), st.integers(1, 4), st.integers(0, 99))
def test_labels_are_true_and_balanced_at_any_size(make_manifest, n, n_objects, n_views, seed):
    manifest = make_manifest(["cups"], n_objects, "abcd"[:n_views])
    trials = design(manifest, seed, trials_per_category=n)
    assert len(trials) == n
    assert ((trials["study_object"] == trials["test_object"]) == trials["same_identity"]).all()
    assert ((trials["study_view"] == trials["test_view"]) == (trials["viewpoint"] == "same")).all()
    assert set(trials["study_role"]) | set(trials["test_role"]) == {"object"}
    cells = trials.groupby(FACTORS).size()
    assert len(cells) == min(n, 8 if n_views > 1 else 4)
    assert spread(cells) <= 1
    assert abs(2 * trials["same_identity"].sum() - n) <= 1


def test_the_seed_alone_decides_the_order(make_manifest):
    assert design(make_manifest()).equals(design(make_manifest()))
    assert not design(make_manifest()).equals(design(make_manifest(), seed=1))


def test_factors_and_categories_can_be_left_out(make_manifest):
    trials = design(make_manifest(), vary=[], categories=["hats"])
    assert set(trials["viewpoint"]) == set(trials["size"]) == {"same"}
    assert set(trials["study_category"]) == {"hats"}


@pytest.mark.parametrize("views", ["a", "ab"])
def test_match_to_category_pairs_two_objects_and_gives_no_other_cue(make_manifest, views):
    manifest = make_manifest(["animals"], n_objects=12, views=views)
    manifest["kind"] = np.where(manifest["object"].isin(["0", "1", "2"]), "cat", "dog")
    trials = design(manifest, match="category")
    assert ((trials["study_kind"] == trials["test_kind"]) == trials["same_identity"]).all()
    assert (trials["study_object"] != trials["test_object"]).all()
    assert trials["viewpoint"].nunique() == len(views)
    for side in ("study", "test"):
        assert set(trials.groupby([f"{side}_kind", "same_identity"]).size()) == {45}
        assert trials[f"{side}_object"].nunique() == 12


@pytest.mark.parametrize(
    ("change", "study", "cause"),
    [
        (lambda m: m.drop(index=1), {}, "Object '0' of category 'cups' lacks the view 'b'"),
        (lambda m: m[m["object"] == "0"], {}, "has one object"),
        (lambda m: m.assign(view="a"), {}, "same object and view"),
        (lambda m: m, {"categories": ["cup"]}, "no category 'cup'. They have: cups, hats"),
        (lambda m: m.drop(columns="kind"), {"match": "category"}, "needs a kind column"),
        (lambda m: m.assign(kind="x"), {"match": "category"}, "It has 6 of 'x'"),
        (lambda m: m.assign(kind=m["view"]), {"match": "category"}, "exactly one kind"),
        (lambda m: m.replace({"kind": {"x": ""}}), {"match": "category"}, "exactly one kind"),
    ],
)
def test_stimuli_that_cannot_fill_the_design_are_refused(make_manifest, change, study, cause):
    with pytest.raises(InputError, match=cause):
        design(change(make_manifest()), **study)


def test_simulation_imports_neither_psychopy_nor_torch():
    code = "import sys, experiment.session; assert not {'psychopy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
