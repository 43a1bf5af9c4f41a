"""No statement's checks are vacuous: each fails when one planted fault breaks what it is about."""

import dataclasses
import math

import pytest

import mixjax
from mixjax._paper import ordinary
from mixjax._paper.contents import STATEMENTS
from mixjax._paper.statement import Workload
from mixjax._rates.measuring.specs import BUILT_IN
from tests.truth import slow


class Brief(Workload):
    count = 4


def altered(function, field, change):
    """A fault that changes one field of a public function's result, or all of it."""

    def plant(patch):
        right = getattr(mixjax, function)

        def wrong(*args, **options):
            result = right(*args, **options)
            if field is None:
                return change(result)
            return dataclasses.replace(result, **{field: change(getattr(result, field))})

        patch.setattr(mixjax, function, wrong)

    return plant


def eta_times(factor):
    return altered("critical_eta", "eta", lambda eta: factor * eta)


def ignored(option):
    def plant(patch):
        right = mixjax.critical_eta
        patch.setattr(mixjax, "critical_eta", lambda x, **given: right(x, **{**given, option: 0}))

    return plant


def overstated_constant(patch):
    patch.setattr(mixjax.losses.square, "mixability", 2.5)


def poor_substitution(patch):
    patch.setitem(ordinary.SUBSTITUTIONS, mixjax.losses.square, lambda g: 0 * g[..., 0] + 0.4)


def gibbs_is_erm(patch):
    patch.setitem(BUILT_IN, "gibbs", dataclasses.replace(mixjax.estimators.erm, learning_rate=1))


FAULTS = {
    "Definition 1": overstated_constant,
    "Aggregating algorithm": poor_substitution,
    "Definition 2": eta_times(1.001),
    "Proposition 1": eta_times(1.05),
    "Example 1": eta_times(0.999),
    "Theorem 2": eta_times(1.05),
    "Corollary 3": altered("convexity_gap", "value", lambda value: 1.001 * value),
    "Corollary 4": altered("critical_eta", "eta", lambda eta: eta + 1e-12),
    "Theorem 5": eta_times(1.001),
    "Lemma 6": eta_times(0.999),
    "Lemma 7": eta_times(1.1),
    "Example 2": eta_times(1.001),
    "Margin condition": altered("margin", "c0", lambda c0: 1.001 * c0),
    "Remark 1": altered("margin", "c0", lambda c0: 2 * c0),
    "Theorem 8": eta_times(0.25),
    "Theorem 8, estimating kappa": ignored("epsilon"),
    "Theorem 8, counterexample": ignored("epsilon"),
    "Corollary 9": altered("margin", "c0", lambda c0: 2 * c0),
    "Equation 9": gibbs_is_erm,
    "Example 3": gibbs_is_erm,
    "The bridge": poor_substitution,
    "Lemma 10": altered("log_psi", None, lambda logs: 1.01 * logs),
    "Lemma 11": altered("margin", "c0", lambda c0: c0 + 1e-12),
}


@pytest.mark.parametrize(
    "statement",
    [slow(s) if s.name.startswith("Theorem 8,") else s for s in STATEMENTS],
    ids=lambda statement: statement.name,
)
@pytest.mark.slow
def test_a_planted_fault_fails_a_check(statement, monkeypatch):
    FAULTS[statement.name](monkeypatch)
    checked = statement.verify(Brief(full=False, seed=0))
    failed = [check for check in checked.checks if not check.passed]
    assert not checked.passed
    assert any(check.value is not None and not math.isnan(check.value) for check in failed)
