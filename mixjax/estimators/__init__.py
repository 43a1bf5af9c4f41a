"""The built-in estimators, and the record with which any estimator can declare what it needs.

Each is called as ``estimator(losses, sample, *, key, learning_rate, prior)``.
"""

from mixjax.estimators._built_in import erm, gibbs, ignore_data, safe_bayes, two_part
from mixjax.estimators._estimator import Estimator

__all__ = ["Estimator", "erm", "gibbs", "ignore_data", "safe_bayes", "two_part"]
