"""SubspaceRegressor's fit on corn, beside scikit-learn's grid search with PLSRegression.

usage: estimator.py DATA REPEATS      prints the median seconds of each, then a prediction by each at one k

Both choose k from 1 to 50 by ten folds, and then fit on all the rows.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold
from tuned import median_seconds

from subspan import SubspanWarning
from subspan.sklearn import SubspaceRegressor

LARGEST_K, FOLDS = 50, 10


def main(data: Path, repeats: int) -> None:
    warnings.simplefilter("ignore", SubspanWarning)
    X, y = pd.read_csv(data / "corn_m5spec.csv").to_numpy(), pd.read_csv(data / "corn_propvals.csv")["Protein"]
    grid, folds = {"n_components": range(1, LARGEST_K + 1)}, KFold(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(PLSRegression(), grid, cv=folds, scoring="neg_mean_squared_error")
    searched = SubspaceRegressor(k="auto", variance="subspace", cv=FOLDS)
    print(*median_seconds([lambda: searched.fit(X, y), lambda: search.fit(X, y)], repeats))
    # The two choose k by different rules. At the same k, and under a wide prior, they are the same model.
    own = SubspaceRegressor(k=search.best_params_["n_components"], calibrate=False, noise_sd=1, prior_sd=1e7)
    print(own.fit(X, y).predict(X)[0], search.predict(X)[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
