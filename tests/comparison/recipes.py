"""Two ways to get the losses of scikit-learn models, on data for which their true risks can be measured."""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, cross_val_predict, train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import mixjax

ROWS, NEW_ROWS = 300, 5000


def _fitted(x, y):
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5, 15, 45]}, cv=3).fit(x, y)
    return [search.best_estimator_, DecisionTreeRegressor(max_depth=6, random_state=0).fit(x, y)]


def cross_validated(x, y):
    """The rows that tuned and fitted the models are predicted by cross-validation."""
    models = _fitted(x, y)
    return models, y, [cross_val_predict(model, x, y) for model in models]


def held_out(x, y):
    """As in the manual: a third of the rows play no part in tuning or fitting."""
    x_fit, x_held, y_fit, y_held = train_test_split(x, y, test_size=1 / 3, random_state=0)
    models = _fitted(x_fit, y_fit)
    return models, y_held, [model.predict(x_held) for model in models]


def ruled_out(recipe, seed):
    """For each model, once its risk on new rows is taken off its losses, which makes the two equally good."""
    x, y = make_friedman1(ROWS + NEW_ROWS, noise=1, random_state=seed)
    models, outcomes, predictions = recipe(x[:ROWS], y[:ROWS])
    risks = [np.mean((model.predict(x[ROWS:]) - y[ROWS:]) ** 2) for model in models]
    losses = (np.column_stack(predictions) - outcomes[:, None]) ** 2 - risks
    return ~mixjax.compare(losses).plausible
