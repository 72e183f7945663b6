"""The growth paper's Tables 3 to 6, on 150 simulated infants. Usage: child_growth.py [bootstrap replicates]"""

import sys

import pandas as pd
from matplotlib import pyplot as plt

import longcop as lc

replicate_count = int(sys.argv[1]) if sys.argv[1:] else 1000
children = lc.datasets.simulate_child_growth(seed=1)
terms = "female + breastfeeding + month + haemoglobin"
height = lc.MixedModel(f"height ~ {terms} + (1 | id)", time="month", serial="ar1")
weight = lc.MixedModel(f"weight ~ {terms} + (1 + month || id)", time="month", serial="cs")
visit_margins = [lc.VisitModel(f"{outcome} ~ {terms}", subject="id", time="month") for outcome in ("height", "weight")]


def fit_five_copulas(*margins, dependence):
    fit = lc.CopulaModel(*margins, copula="auto", df=2, dependence=dependence).fit(children, "ml")
    return {candidate.copula.name: candidate for candidate in fit.candidates if candidate.copula.rotation == 0}


def bootstrap_thetas(fit):
    return fit.bootstrap(replicate_count, "parametric", seed=1).table().filter(like="theta", axis=0)


def print_table(title, table):
    print(f"{title}\n{table.round(2).to_string()}\n")


constant_fits, monthly_fits = (
    fit_five_copulas(height, weight, dependence="1"),
    fit_five_copulas(*visit_margins, dependence="C(month)"),
)
margins = {
    name: margin.table()[["estimate", "se"]]
    for name, margin in zip(("height", "weight"), constant_fits["t"].margins, strict=True)
}
print_table("Table 3: the margins", pd.concat(margins, axis=1))

table = lc.compare(*constant_fits.values())[["tau", "spearman", "tail_lower", "tail_upper", "llf", "aic", "bic"]]
intervals = pd.DataFrame({name: bootstrap_thetas(fit).iloc[0] for name, fit in constant_fits.items()}).T
print_table("Table 4: constant dependence", pd.concat([intervals.rename(index={"t": "t, df 2"}), table], axis=1))

cells = {
    name: bootstrap_thetas(fit).apply(lambda row: "{estimate:.2f} [{lower:.2f}, {upper:.2f}]".format(**row), axis=1)
    for name, fit in monthly_fits.items()
}
criteria = {
    name: {"aic": f"{fit.aic:.1f}", "constancy p": f"{fit.test_constancy().pvalue:.2f}"}
    for name, fit in monthly_fits.items()
}
print_table("Table 5: theta by month", pd.concat([pd.DataFrame(cells), pd.DataFrame(criteria)]))

measures = pd.concat({name: fit.dependence().loc[:, "tau":"tail_upper"].T for name, fit in monthly_fits.items()})
print_table("Table 6: dependence by month", measures[measures.any(axis=1)])

figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lc.plot.contours(constant_fits["gumbel"], ax=axes[0])
lc.plot.dependence(monthly_fits["gumbel"], ax=axes[1])
figure.savefig("child_growth.png", dpi=80)
