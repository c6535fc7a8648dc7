"""SubspaceRegressor's fit on corn, beside scikit-learn's grid search with PLSRegression.

usage: estimator.py DATA REPEATS      prints the median seconds of each, then each one's RMSE by five outer folds

Both choose k from 1 to 50 by ten folds, and then fit on all the rows.
"""

import statistics
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from subspan import SubspanWarning
from subspan.sklearn import SubspaceRegressor

LARGEST_K, FOLDS = 50, 10


def main(data: Path, repeats: int) -> None:
    warnings.simplefilter("ignore", SubspanWarning)
    X, y = pd.read_csv(data / "corn_m5spec.csv").to_numpy(), pd.read_csv(data / "corn_propvals.csv")["Protein"]
    grid, folds = {"n_components": range(1, LARGEST_K + 1)}, KFold(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(PLSRegression(), grid, cv=folds, scoring="neg_mean_squared_error")
    estimators = SubspaceRegressor(cv=FOLDS), search

    def seconds(estimator: SubspaceRegressor | GridSearchCV) -> float:
        start = time.perf_counter()
        estimator.fit(X, y)
        return time.perf_counter() - start

    rounds = [[seconds(estimator) for estimator in estimators] for _ in range(repeats + 1)][1:]
    print(*(statistics.median(times) for times in zip(*rounds, strict=True)))
    outer = {"cv": KFold(5, shuffle=True, random_state=1), "scoring": "neg_mean_squared_error"}
    print(*((-cross_val_score(estimator, X, y, **outer).mean()) ** 0.5 for estimator in estimators))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
