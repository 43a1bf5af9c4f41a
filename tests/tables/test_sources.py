"""Results in the forms that other tools leave them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import mixjax
from mixjax import InputError, read_table
from tests.truth import words

LOSSES = {"kind": "loss", "columns": "all"}
SCORES = {"small": [1, 0, 0, 1, 0], "large": [1, 1, 0, 1, 1]}


def write_samples(path, scores, order=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    records = [
        {"doc_id": k, "doc": {"q": k}, "filter": name, "acc": score if name == "strict" else 1}
        for name in ("strict", "loose")
        for k, score in list(enumerate(scores))[::order]
    ]
    path.write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize("layout", ["{}.jsonl", "{}/samples_2026-01-01.jsonl"])
def test_one_file_per_model(tmp_path, layout):
    for order, (name, scores) in zip((1, -1), SCORES.items(), strict=True):
        write_samples(tmp_path / layout.format(name), scores, order)
    keys = {"kind": "score", "id": "doc_id", "value": "acc", "ignore": "rest"}
    for source in (tmp_path, sorted(tmp_path.rglob("*.jsonl"))):
        table = read_table(source, where={"filter": "strict"}, **keys)
        assert table.names == ("large", "small")
        np.testing.assert_array_equal(-table.losses[::-1].T, [SCORES["large"], SCORES["small"]])
    with pytest.raises(InputError, match=r"of large.*table\.where"):
        read_table(tmp_path, **keys)
    with pytest.raises(InputError, match=r"large.*'score'"):
        read_table(tmp_path, **{**keys, "value": "score"})


def test_files_of_losses_or_predictions(tmp_path):
    (tmp_path / "a.csv").write_text("id;loss\nx;0,5\ny;1,5\n")
    (tmp_path / "b.csv").write_text("loss,id\n2.5,y\n3,x\n")
    np.testing.assert_array_equal(
        read_table(tmp_path, kind="loss", value="loss", id="id").losses, [[0.5, 3], [1.5, 2.5]]
    )
    for name, guess in (("a", 1), ("b", 3)):
        (tmp_path / f"{name}.csv").write_text(f"id,y,guess\n7,1,{guess}\n9,2,{guess}\n")
    table = read_table(tmp_path, id="id", value="guess", target="y", loss="square")
    np.testing.assert_array_equal(table.losses, [[0, 4], [1, 1]])
    (tmp_path / "c.csv").write_text("id,y,guess\n")
    with pytest.raises(InputError, match=r"c\.csv.*no rows"):
        read_table(tmp_path, id="id", value="guess", target="y", loss="square")


def test_a_class_with_no_column_is_named():
    table = {"y": ["cat", "dog", "Dog"], "m_cat": [1, 0, 0], "m_dog": [0, 1, 1]}
    with pytest.raises(InputError, match="class 'Dog'"):
        read_table(table, target="y", loss="log", columns="all")


@pytest.mark.parametrize("classes", [("cat", "dog", "eel"), (0, 1, 2)])
def test_class_probabilities_on_the_rows_of_one_class(classes):
    rows = np.array([[0.1, 0.7, 0.2], [0.3, 0.5, 0.2]])
    table = {f"m_{label}": rows[:, k] for k, label in enumerate(classes)}
    found = read_table(table | {"y": [classes[1]] * 2}, target="y", loss="log", columns="all")
    assert found.names == ("m",)
    np.testing.assert_allclose(found.losses[:, 0], -np.log([0.7, 0.5]))


def test_numbered_models_on_the_rows_of_one_class():
    table = {"y": [1, 1], "model_1": [0.9, 0.8], "model_2": [0.6, 0.7]}
    assert read_table(table, target="y", loss="log", columns="all").names == ("model_1", "model_2")


def test_a_parquet_folder_is_one_table(tmp_path):
    pd.DataFrame(SCORES).assign(part=list("aabbb")).to_parquet(
        tmp_path / "t.parquet", partition_cols=["part"]
    )
    np.testing.assert_array_equal(
        read_table(tmp_path / "t.parquet", ignore="part", **LOSSES).losses.T, list(SCORES.values())
    )


def test_where_and_columns():
    frame = pd.DataFrame(SCORES).assign(seed=[1.0, 2, 1, 3, 1], step=range(5))
    table = read_table(frame, kind="loss", where={"seed": [1, 3]}, columns=["large"], ignore="rest")
    assert (table.names, table.losses.T.tolist()) == (("large",), [[1, 0, 1, 1]])
    long = frame.melt(["step", "seed"], var_name="model")
    keys = {
        "kind": "loss",
        "predictor": "model",
        "value": "value",
        "id": "step",
        "where": {"seed": 1},
    }
    assert read_table(long, columns="small", **keys).losses.T.tolist() == [[1, 0, 0]]
    for source, options in ((frame, {"kind": "loss"}), (long, keys)):
        with pytest.raises(InputError, match=r"'tiny'.*'small', 'large'"):
            read_table(source, columns=["tiny"], **options)
    with pytest.raises(InputError, match="one length"):
        read_table({"a": [1, 2], "b": [1]})


def test_a_grid_search_as_a_dict_or_saved(tmp_path):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9, 90]}).fit(
        *load_iris(return_X_y=True)
    )
    pd.DataFrame(search.cv_results_).to_csv(tmp_path / "search.csv")
    for source in (search.cv_results_, tmp_path / "search.csv"):
        table = read_table(source, kind="score")
        assert (table.names[1], table.kind, len(table.losses)) == ("{'n_neighbors': 9}", "score", 5)
        np.testing.assert_allclose(
            -table.losses.mean(axis=0), search.cv_results_["mean_test_score"]
        )


@pytest.mark.filterwarnings("ignore")
def test_bad_pareto_k_gets_no_claim_of_confidence():
    import arviz

    rng = np.random.default_rng(0)
    y, mean = np.append(rng.normal(size=29), 40), rng.normal(0, 0.2, size=(2, 300, 1))
    data = arviz.from_dict(posterior={"mean": mean}, log_likelihood={"y": -((y - mean) ** 2) / 2})
    fits = {scale: arviz.loo(data, pointwise=True, scale=scale) for scale in ("log", "deviance")}
    table = read_table(fits)
    np.testing.assert_allclose(-table.losses.sum(axis=0), fits["log"].elpd_loo)
    assert table.kind == "log_likelihood"
    fits["deviance"] = arviz.loo(
        data.map(lambda group: group - 1, "log_likelihood"), pointwise=True
    )
    result = mixjax.analyze(fits)
    assert "Pareto k" in result.doubt
    assert "(29," in words(result)
    assert all(p.plausible for p in result.predictors)
    assert (result.ensemble.gain, "95%" in result._repr_html_()) == (None, False)
    assert result.to_frame().weight.isna().all()
    vouched = mixjax.analyze(fits, trust=list(fits))
    assert "With 95% confidence, log is the best" in words(vouched)
    with pytest.raises(InputError, match="pointwise=True"):
        read_table({"whole": arviz.loo(data, pointwise=False)})


def write_files(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


FILES = {"kind": "loss", "value": "loss"}


def test_every_column_of_every_file_needs_a_key(tmp_path):
    write_files(tmp_path, a="Q,loss\nu,1\nv,2\n", b="q,loss,sd\nv,4,0.5\nu,3,0.6\n")
    with pytest.raises(InputError, match=r"(?s)b\.csv: No key names 'sd'.*ignore=\?\?\?"):
        read_table(tmp_path, id="q", **FILES)
    assert read_table(tmp_path, id="q", ignore="sd", **FILES).losses.tolist() == [[1, 3], [2, 4]]


def test_without_ids_files_are_matched_by_their_row_labels_or_by_targets_that_agree(tmp_path):
    write_files(tmp_path, a=",loss\n0,1\n1,5\n2,3\n", b=",loss\n2,4\n0,2\n1,6\n")
    assert read_table(tmp_path, **FILES).losses.tolist() == [[1, 2], [5, 6], [3, 4]]
    keys = {"value": "p", "target": "y", "loss": "absolute"}
    write_files(tmp_path, a="y,p\n1,0\n2,1\n", b="y,p\n1.0,3\n2.0,5\n")
    assert read_table(tmp_path, **keys).losses.tolist() == [[1, 2], [1, 3]]
    write_files(tmp_path, b="y,p\n2,5\n1,3\n")
    with pytest.raises(InputError, match="targets differ"):
        read_table(tmp_path, **keys)
    write_files(tmp_path, a="loss\n0.5\n1.5\n", b="loss\n2.5\n3.5\n")
    with pytest.raises(InputError, match="add one to each file"):
        read_table(tmp_path, **FILES)


def test_files_need_not_agree_on_the_decimal_mark_in_any_column(tmp_path):
    write_files(tmp_path, a="id;w;loss\nu;0,25;1\nv;0,75;2\n", b="id,w,loss\nu,0.25,3\nv,0.75,4\n")
    table = read_table(tmp_path, weight="w", id="id", **FILES)
    assert (table.weights.tolist(), table.losses.tolist()) == ([0.25, 0.75], [[1, 3], [2, 4]])


def test_a_data_frame_of_decimal_commas():
    frame = pd.DataFrame({"a": ["0,5", "1,5"], "b": [0.25, 2]})
    assert read_table(frame, **LOSSES).losses.tolist() == [[0.5, 0.25], [1.5, 2]]


def test_a_masked_entry_in_a_dict_is_missing():
    with pytest.raises(InputError, match="'a': 1"):
        read_table({"a": np.ma.array([0.5, 9, 1], mask=[0, 1, 0]), "b": [1.5, 2, 0.25]}, **LOSSES)


def test_files_of_named_classes(tmp_path):
    write_files(
        tmp_path, a="idx,y,said\n0,cat,cat\n1,dog,cat\n", b="idx,y,said\n1,dog,dog\n0,cat,owl\n"
    )
    table = read_table(tmp_path, target="y", loss="zero_one", id="idx", value="said")
    assert table.losses.tolist() == [[0, 1], [1, 0]]


def test_a_transposed_table_is_named_by_its_id_and_not_by_its_index(tmp_path):
    write_files(tmp_path, t=",model,e0,e1,e2\n0,ridge,0.5,1.5,0.25\n1,lasso,2.5,0.75,1\n")
    table = read_table(tmp_path / "t.csv", transpose=True, id="model", **LOSSES)
    assert (table.names, table.losses[0].tolist()) == (("ridge", "lasso"), [0.5, 2.5])
