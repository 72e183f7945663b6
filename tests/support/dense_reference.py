"""Reference implementation of the mixed model, with dense covariance matrices and a general-purpose optimiser."""

from dataclasses import dataclass

import formulaic
import numpy as np
from scipy import linalg, optimize
from support import processes

import longcop as lc


@dataclass
class DenseReference:
    """Dense mixed model for a frame with columns id, t, y and, if `variance_by` is set, g."""

    frame: object
    fixed: str
    random: str | None = None
    correlated: bool = True
    serial: str | None = None
    nugget: bool = False
    variance_by: bool = False
    reml: bool = True
    kernel: tuple = ("gaussian", (-1, 1, 3, 5), None)
    """For convolution: the kernel, its knots and its width."""

    def __post_init__(self):
        self.frame = self.frame.sort_values(["id", "t"], kind="stable")
        self.x = formulaic.model_matrix(self.fixed, self.frame).to_numpy(float)
        random_design = formulaic.model_matrix(self.random or "0", self.frame)
        self.z, self.effect_names = random_design.to_numpy(float), list(random_design)
        self.y, self.t = self.frame.y.to_numpy(float), self.frame.t.to_numpy(float)
        self.times, self.visit = np.unique(self.t, return_inverse=True)
        self.groups, self.group = np.unique(self.frame.g if self.variance_by else self.t * 0, return_inverse=True)
        # Row indices by subject and visit, padded with -1.
        subject, visit_index = self.frame.groupby("id").ngroup(), self.frame.groupby("id").cumcount()
        self.rows = np.full((subject.max() + 1, visit_index.max() + 1), -1)
        self.rows[subject, visit_index] = np.arange(len(self.y))
        self.row_mask = self.rows >= 0
        self.pair_mask = self.row_mask[:, :, None] & self.row_mask[:, None, :]
        self.lag = np.abs(self.t[self.rows][:, :, None] - self.t[self.rows][:, None, :]) * self.pair_mask
        self.eye = np.eye(self.rows.shape[1])
        self.padded_times = self.t[self.rows] * self.row_mask

    @property
    def specification(self):
        """Keyword arguments of the equivalent `MixedModel`."""
        random = f" + ({self.random} {'|' if self.correlated else '||'} id)" if self.random else ""
        serial = lc.serial.Convolution(*self.kernel) if self.serial == "convolution" else self.serial
        options = {"subject": "id", "time": "t", "serial": serial, "nugget": self.nugget}
        return {
            "formula": f"y ~ {self.fixed}{random}",
            **options,
            "variance_by": "g" if self.variance_by else None,
        }

    def build_covariances(self, g, process, nugget, sd_ratios, z=None):
        z, d = (self.z if z is None else z)[self.rows], sd_ratios[self.group[self.rows]]
        v = z @ g @ z.transpose(0, 2, 1) + d[:, :, None] * (process + nugget * self.eye) * d[:, None, :]
        return np.where(self.pair_mask, v, self.eye)

    def build_serial_covariance(self, parameter):
        """Return the serial covariance. `parameter` is a correlation, a range, correlations by lag or a matrix."""
        if self.serial == "cs":
            return parameter + (1 - parameter) * self.eye
        if self.serial == "ar1":
            return parameter ** np.rint(self.lag).astype(int)
        if self.serial == "exponential":
            return np.exp(-self.lag / max(parameter, 1e-100))
        if self.serial == "matern32":
            s = np.sqrt(3) * self.lag / max(parameter, 1e-100)
            return (1 + s) * np.exp(-s)
        if self.serial == "toeplitz":
            return parameter[np.rint(self.lag).astype(int)]
        if self.serial == "unstructured":
            return parameter[self.visit[self.rows][:, :, None], self.visit[self.rows][:, None, :]]
        if self.serial in ("brownian", "iou"):
            return processes.compute_normalized_iou_covariance(
                self.padded_times, np.inf if self.serial == "brownian" else parameter, self.t.max()
            )
        if self.serial == "convolution":
            return processes.compute_convolution_covariance(
                self.padded_times, *self.kernel[:2], self.kernel[2] or parameter
            )
        return self.eye

    def build_reported_effect_covariance(self, variance):
        q = len(self.effect_names)
        g = np.zeros((q, q))
        for i, j in zip(*np.triu_indices(q), strict=True):
            a, b = self.effect_names[i], self.effect_names[j]
            g[i, j] = g[j, i] = variance[f"var({a})"] if i == j else variance.get(f"cov({a}, {b})", 0)
        return g

    def build_reported_serial_covariance(self, variance):
        if self.serial == "convolution":
            return variance["sigma2"] * self.build_serial_covariance(variance.get("width"))
        alpha, end_time = variance.get("alpha", np.inf), self.t.max()
        if alpha == 0:
            return variance["var(velocity)"] * end_time**2 * self.build_serial_covariance(0)
        if alpha == np.inf:
            return variance.get("diffusion", variance["sigma2"]) * end_time * self.build_serial_covariance(alpha)
        return variance["sigma2"] * processes.compute_iou_covariance(self.padded_times, alpha)

    def build_reported_covariances(self, variance):
        """Return each subject's covariance matrix, given the `variance` attribute of a result."""
        g = self.build_reported_effect_covariance(variance)
        if self.serial == "unstructured":
            standard_deviations = np.sqrt([variance[f"var[{t:g}]"] for t in self.times])
            upper = np.array([[variance.get(f"corr[{s:g}, {t:g}]", 0) for t in self.times] for s in self.times])
            matrix = (upper + upper.T + np.eye(len(upper))) * np.outer(standard_deviations, standard_deviations)
            sd_ratios = np.sqrt([1, *variance.filter(like="variance ratio")])
            return self.build_covariances(
                g, self.build_serial_covariance(matrix), variance.get("var(nugget)", 0), sd_ratios
            )
        if "sigma2" in variance:
            sd_ratios = np.sqrt([1, *variance.filter(like="variance ratio")])
            return self.build_covariances(
                g, self.build_reported_serial_covariance(variance), variance.get("var(nugget)", 0), sd_ratios
            )
        residual = variance.filter(like="var(residual)").to_numpy()
        if self.serial == "toeplitz":
            parameter = np.array([1] + [variance.get(f"rho[{k}]", 0) for k in range(1, int(self.lag.max()) + 1)])
        else:
            parameter = variance.get("range", variance.get("rho"))
        nugget = variance.get("var(nugget)", 0) / residual[0]
        return self.build_covariances(g, self.build_serial_covariance(parameter), nugget, np.sqrt(residual))

    def fit_gls(self, v, profile=False):
        """Return the log-likelihood, fixed effects and their covariance. `profile` profiles out the scale of `v`."""
        cholesky_factor = np.linalg.cholesky(v)
        data = np.column_stack([self.x, self.y])[self.rows] * self.row_mask[:, :, None]
        r = np.linalg.qr(np.linalg.solve(cholesky_factor, data).reshape(-1, data.shape[2]), mode="r")
        p = self.x.shape[1]
        df = len(self.y) - p * self.reml
        scale = r[p, p] ** 2 / df if profile else 1
        deviance = (
            df * np.log(2 * np.pi * scale)
            + 2 * np.log(np.einsum("sii->si", cholesky_factor)).sum()
            + r[p, p] ** 2 / scale
        )
        deviance += 2 * self.reml * np.log(np.abs(np.diag(r)[:p])).sum()
        inverse = np.linalg.inv(r[:p, :p])
        return -deviance / 2, inverse @ r[:p, p], scale * inverse @ inverse.T

    def count_serial_parameters(self):
        m = len(self.times)
        counts = {None: 0, "toeplitz": int(self.lag.max()), "unstructured": m * (m + 1) // 2}
        return (counts | {"brownian": 0, "convolution": int(self.kernel[2] is None)}).get(self.serial, 1)

    def constrain_serial_parameter(self, unconstrained):
        """Map `unconstrained` onto the serial parameter's domain, by transforms that differ from longcop's."""
        median_lag = np.median(self.lag[self.lag > 0]) if self.lag.any() else 1
        if self.serial == "cs":
            min_rho = -1 / max(self.rows.shape[1] - 1, 1)
            return min_rho + (1 - min_rho) * (1 + np.sin(unconstrained[0])) / 2
        if self.serial == "ar1":
            return np.sign(unconstrained[0]) * np.exp(-1 / (median_lag * unconstrained[0] ** 2 + 1e-100))
        if self.serial in ("exponential", "matern32"):
            return median_lag * unconstrained[0] ** 2
        if self.serial == "iou":
            return np.tan(unconstrained[0]) ** 2 / self.t.max()
        if self.serial == "convolution" and len(unconstrained):
            spacing = np.ptp(self.kernel[1]) / (len(self.kernel[1]) - 1)
            return spacing * (processes.MIN_RELATIVE_WIDTH[self.kernel[0]] + unconstrained[0] ** 2)
        if self.serial == "toeplitz":
            rho = [1.0]
            for k, partial in enumerate(np.sin(unconstrained)):
                autocorrelations = np.array(rho[1:])
                weights = np.linalg.solve(linalg.toeplitz(rho[:-1]), autocorrelations) if k else autocorrelations
                rho.append(weights @ autocorrelations[::-1] + partial * (1 - weights @ autocorrelations))
            return np.array(rho)
        if self.serial == "unstructured":
            cholesky_factor = np.zeros((len(self.times),) * 2)
            cholesky_factor[np.tril_indices(len(cholesky_factor))] = unconstrained
            return (cholesky_factor + np.eye(len(cholesky_factor))) @ (cholesky_factor + np.eye(len(cholesky_factor))).T
        return None

    def build_parameterization(self):
        """Return the parameter count, excluding the scale, and the map from parameters to covariance matrices."""
        q = len(self.effect_names)
        entry_indices = np.tril_indices(q) if self.correlated else np.diag_indices(q)
        split_indices = np.cumsum(
            [len(entry_indices[0]), self.count_serial_parameters(), self.nugget, len(self.groups) - 1]
        )
        scaling = np.diag(1 / np.sqrt((self.z**2).mean(axis=0)))
        if self.correlated and q:
            scaling = np.linalg.inv(np.linalg.qr(self.z, mode="r")) * np.sqrt(len(self.y))

        def to_covariances(unconstrained):
            factor, serial, nugget, sd_ratios, _ = np.split(unconstrained, split_indices)
            cholesky_factor = np.zeros((q, q))
            cholesky_factor[entry_indices] = factor
            process = self.build_serial_covariance(self.constrain_serial_parameter(serial))
            return self.build_covariances(
                cholesky_factor @ cholesky_factor.T, process, nugget @ nugget, np.exp([0, *sd_ratios]), self.z @ scaling
            )

        return split_indices[-1], to_covariances

    def count_identified_parameters(self, rng):
        """Return the rank of the covariances' Jacobian at a random point, including the scale parameter."""
        parameter_count, to_covariances = self.build_parameterization()
        point, step = rng.uniform(0.3, 0.6, parameter_count) * rng.choice([-1, 1], parameter_count), 1e-5
        if self.serial in ("ar1", "exponential", "matern32"):
            point = 2 * np.abs(point)
        columns = [
            to_covariances(point + step * unit) - to_covariances(point - step * unit)
            for unit in np.eye(parameter_count)
        ]
        jacobian = np.array([column[self.pair_mask] for column in [*columns, 2 * step * to_covariances(point)]]) / step
        return np.linalg.matrix_rank(jacobian, rtol=1e-9)

    def maximize_llf(self, rng, start_count):
        """Return the maximum log-likelihood over `start_count` random starts, ignoring singular solutions."""
        parameter_count, to_covariances = self.build_parameterization()

        def compute_loss(unconstrained):
            try:
                with np.errstate(all="ignore"):
                    return np.nan_to_num(
                        -self.fit_gls(to_covariances(unconstrained), profile=True)[0],
                        nan=1e10,
                        posinf=1e10,
                        neginf=1e10,
                    )
            except np.linalg.LinAlgError:
                return 1e10

        best = -np.inf
        for _ in range(start_count):
            start = rng.normal(size=parameter_count) * np.exp(rng.normal(-0.5, 0.7, parameter_count))
            optimum = (
                optimize.minimize(compute_loss, start, method="BFGS", options={"gtol": 1e-4}).x if len(start) else start
            )
            if compute_loss(optimum) < 1e10:
                v = to_covariances(optimum)
                if max(np.linalg.cond(v[i][np.ix_(mask, mask)]) for i, mask in enumerate(self.row_mask)) < 1e8:
                    best = max(best, -compute_loss(optimum))
        return best
