"""Dense reference implementation of the two-stage fit, for margins with a random intercept and exponential errors."""

import numpy as np
from support.designs import simulate_panel

import longcop as lc

LINKS = {
    "gaussian": np.tanh,
    "t": np.tanh,
    "clayton": np.exp,
    "gumbel": lambda eta: 1 + np.exp(eta),
    "frank": np.positive,
}
MIXED_MARGINS = [lc.MixedModel(f"{y} ~ x + (1 | id)", time="t", serial="exponential") for y in "yz"]
VISIT_MARGINS = [lc.VisitModel(f"{y} ~ x", subject="id", time="t") for y in "yz"]


def simulate_joint_data(seed, subject_count=60, jitter=0.0):
    """Return two heavy-tailed outcomes that are missing at different visits."""
    rng = np.random.default_rng(seed)
    frame, independent_frame = (
        simulate_panel(rng, subject_count, range(6), jitter, slope_sd=0, rho=0.4, noise_sd=0) for _ in range(2)
    )
    residuals = frame.y - frame.x - 0.2 * frame.t, independent_frame.y - independent_frame.x - 0.2 * independent_frame.t
    subject_scale = rng.uniform(0.5, 1.5, subject_count)[frame.id]
    frame = frame.assign(
        y=frame.x + subject_scale * (residuals[0] - 2), z=subject_scale * (0.8 * residuals[0] + residuals[1] - 3.6)
    )
    return frame.assign(y=frame.y.mask(frame.index % 7 == 0), z=frame.z.mask((frame.index % 11 == 0) | (frame.id == 2)))


def get_margin_parameters(margin):
    if isinstance(margin, lc.VisitResult):
        return np.concatenate([margin.params, np.log(margin.variance)])
    return np.concatenate([margin.params, np.log(margin.variance[["var(Intercept)", "var(residual)", "range"]])])


def compute_moments(rows, parameters):
    """Return the mean and covariance of one subject's `rows`."""
    t, x = rows["t"], rows["x"]
    if len(parameters) > 5:
        visit = t.astype(int)
        return parameters[2 * visit] + parameters[2 * visit + 1] * x, np.diag(np.exp(parameters[-6:])[visit])
    intercept_variance, variance, serial_range = np.exp(parameters[2:])
    return parameters[0] + parameters[1] * x, intercept_variance + variance * np.exp(
        -np.abs(t[:, None] - t) / serial_range
    )


def compute_margin_terms(frame, response, parameters, score_type):
    """Return each subject's log-likelihood and each row's normal score."""
    log_likelihoods, normal_scores = np.zeros(frame.id.max() + 1), np.full(len(frame), np.nan)
    subject_ids, columns = frame.id.to_numpy(), {name: frame[name].to_numpy() for name in ("t", "x", response)}
    for subject in np.unique(subject_ids[~np.isnan(columns[response])]):
        row_mask = (subject_ids == subject) & ~np.isnan(columns[response])
        mean, covariance = compute_moments({name: values[row_mask] for name, values in columns.items()}, parameters)
        cholesky_factor, residuals = np.linalg.cholesky(covariance), columns[response][row_mask] - mean
        whitened = np.linalg.solve(cholesky_factor, residuals)
        log_likelihoods[subject] = -whitened @ whitened / 2 - np.log(np.diag(cholesky_factor)).sum()
        normal_scores[row_mask] = whitened if score_type == "innovation" else residuals / np.sqrt(np.diag(covariance))
    return log_likelihoods, normal_scores


def compute_jacobian(function, parameters, step):
    return np.stack(
        [
            (function(parameters + perturbation) - function(parameters - perturbation)) / (2 * step)
            for perturbation in step * np.eye(len(parameters))
        ],
        -1,
    )


def compute_stacked_sandwich(fit, frame, design):
    """Return the copula log-likelihood, its gradient, the sandwich and tr(H^-1 J). `design` covers all of `frame`."""
    score_type, copula, q = fit.model.scores, fit.copula, design.shape[1]
    estimate = np.append(fit.params, [1 / copula.df] if copula.df and not fit.model.df else [])
    margin_parameters = [get_margin_parameters(margin) for margin in fit.margins]
    pair_mask = frame[["y", "z"]].notna().all(axis=1).to_numpy()
    normal_scores = [
        compute_margin_terms(frame, y, parameters, score_type)[1][pair_mask]
        for y, parameters in zip("yz", margin_parameters, strict=True)
    ]

    def compute_copula_llf(parameters, first_scores, second_scores):
        theta, df = (
            LINKS[copula.name](design[pair_mask] @ parameters[:q]),
            1 / parameters[q] if len(parameters) > q else copula.df,
        )
        values = type(copula)._from_parameters(theta, copula.rotation, df).logpdf_scores(first_scores, second_scores)
        return np.bincount(frame.id[pair_mask], values, frame.id.max() + 1)

    def compute_copula_gradients(parameters, score_pair):
        return compute_jacobian(lambda perturbed: compute_copula_llf(perturbed, *score_pair), parameters, 1e-4)

    corrected_gradients = compute_copula_gradients(estimate, normal_scores)
    for i, (y, parameters) in enumerate(zip("yz", margin_parameters, strict=True)):

        def compute_margin_gradients(parameters, y=y):
            return compute_jacobian(
                lambda perturbed: compute_margin_terms(frame, y, perturbed, score_type)[0], parameters, 1e-4
            )

        def compute_total_gradient(parameters, i=i, y=y):
            perturbed = compute_margin_terms(frame, y, parameters, score_type)[1][pair_mask]
            return compute_copula_gradients(
                estimate, (perturbed, normal_scores[1]) if i == 0 else (normal_scores[0], perturbed)
            ).sum(axis=0)

        # Different visits' parameters are orthogonal, and so are a visit's mean and variance.
        bread = (
            compute_visit_information(frame, y, parameters)
            if len(parameters) > 5
            else -compute_jacobian(
                lambda parameters: compute_margin_gradients(parameters).sum(axis=0), parameters, 1e-3
            )
        )
        corrected_gradients = corrected_gradients + compute_margin_gradients(parameters) @ np.linalg.solve(
            bread, compute_jacobian(compute_total_gradient, parameters, 1e-3).T
        )
    inverse = np.linalg.inv(
        -compute_jacobian(
            lambda parameters: compute_copula_gradients(parameters, normal_scores).sum(axis=0), estimate, 1e-3
        )
    )
    meat, influences = corrected_gradients.T @ corrected_gradients, corrected_gradients @ inverse
    visit_margin_count = sum(isinstance(margin, lc.VisitResult) for margin in fit.margins)
    influences = apply_leverage_correction(
        influences, design[pair_mask], frame.id[pair_mask].to_numpy(), normal_scores, visit_margin_count / 2
    )
    return (
        compute_copula_llf(estimate, *normal_scores).sum(),
        compute_copula_gradients(estimate, normal_scores).sum(axis=0),
        influences.T @ influences,
        np.trace(inverse @ meat),
    )


def apply_leverage_correction(influences, design, subject_ids, normal_scores, extra_weight):
    weights, q = (normal_scores[0] ** 2 + normal_scores[1] ** 2) / 2, design.shape[1]
    total_information, influences = design.T * weights @ design, influences.copy()
    for subject in np.unique(subject_ids):
        influence, row_mask = influences[subject, :q], subject_ids == subject
        subject_information = design[row_mask].T * (weights[row_mask] + extra_weight) @ design[row_mask]
        inflation = 1 / (
            1 - min(influence @ subject_information @ influence / (influence @ total_information @ influence), 0.75)
        )
        influences[subject] = (
            *(influence + inflation * np.linalg.solve(total_information, subject_information @ influence)),
            *inflation * influences[subject, q:],
        )
    return influences


def compute_visit_information(frame, response, parameters):
    rows = frame.dropna(subset=response)
    visit = np.eye(6)[rows.t.astype(int)]
    x = (visit[:, :, None] * np.column_stack([np.ones(len(rows)), rows.x])[:, None]).reshape(-1, 12)
    x /= np.sqrt(visit @ np.exp(parameters[-6:]))[:, None]
    return np.block([[x.T @ x, np.zeros((12, 6))], [np.zeros((6, 12)), np.diag(visit.sum(axis=0) / 2)]])
