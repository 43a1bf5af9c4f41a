"""A result in its run folder: ``result.json`` and the CSV tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from mixjax._errors import InputError
from mixjax._records.analysis import AnalysisRecord
from mixjax._records.paper import PaperRecord
from mixjax._records.rates import RatesRecord
from mixjax._records.run import FORMAT
from mixjax._records.temper import TemperRecord
from mixjax._store import codec
from mixjax._store.files import RESULT, read_json, write_csv
from mixjax._store.migrations import from_format_1

Result: TypeAlias = RatesRecord | AnalysisRecord | PaperRecord | TemperRecord

_BY_COMMAND: dict[str, type[Result]] = {
    kind.command: kind for kind in (RatesRecord, AnalysisRecord, PaperRecord, TemperRecord)
}


def tables(result: Result) -> dict[str, Sequence[Mapping[str, object]]]:
    """The rows of each CSV file, by its name."""
    match result:
        case RatesRecord():
            return {
                "rates": result.rates,
                "members": result.members,
                "slopes": result.slopes,
                "info": result.info,
            }
        case AnalysisRecord():
            curves = [
                {"predictor": name, "eta": eta, "psi": value}
                for name, values in result.psi.curves.items()
                for eta, value in zip(result.psi.eta, values, strict=True)
            ]
            return {
                "predictors": [vars(predictor) for predictor in result.predictors],
                "psi": curves,
                "gap": [vars(point) for point in result.gap_curve],
            }
        case TemperRecord():
            influence = [
                {"observation": k, "influence": share} for k, share in enumerate(result.influence)
            ]
            return {"influence": influence, "parameters": [vars(p) for p in result.parameters]}
        case PaperRecord():
            checks = [{"statement": s.name, **vars(c)} for s in result.statements for c in s.checks]
            return {"checks": checks}


def write_result(folder: Path, result: Result) -> None:
    """Write the CSV tables and then ``result.json``, whose presence means that the run finished."""
    for name, rows in tables(result).items():
        write_csv(folder / f"{name}.csv", rows)
    codec.write(folder / RESULT, result)


def read_result(folder: Path) -> Result:
    """A stored result of this format or an older one."""
    path = folder / RESULT
    stored = read_json(path)
    stored = stored if isinstance(stored, dict) else {}
    version, command = stored.get("format"), str(stored.get("command"))
    if version not in range(1, FORMAT + 1) or command not in _BY_COMMAND:
        raise InputError(
            f"{path} is not a mixjax result of format 1 to {FORMAT} (its format is {version!r}). "
            "If a newer mixjax wrote it, upgrade."
        )
    if version == 1:
        try:
            stored = from_format_1(stored, folder)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r}). Restore it.") from error
    return codec.decode(_BY_COMMAND[command], stored, path)
