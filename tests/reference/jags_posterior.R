# Writes jags_posterior.json: simulated data of the convolution design, and a long JAGS run on them.
# Run it from the project's root. It takes about ten minutes.
library(rjags)
load.module("glm")
set.seed(3)
m <- 500
t <- 1:10 / 10
kernel <- exp(-outer(t, seq(-0.1, 1.2, length.out = 5), "-")^2 / 2)
arm <- rep(0:1, m / 2)
y <- rnorm(m, 4 + 0.5 * arm, sqrt(0.5)) + outer(rep(-1, m), t) +
  matrix(rnorm(5 * m, sd = 0.5), m) %*% t(kernel) + matrix(rnorm(10 * m, sd = sqrt(0.1)), m)
y <- round(y, 2)

seeds <- lapply(1:2, function(seed) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = seed))
data <- list(y = y, t = t, arm = arm, kernel = kernel, m = m)
model <- jags.model("tests/reference/convolution.jags", data, seeds, 2, quiet = TRUE)
update(model, 2000, progress.bar = "none")
draws <- coda.samples(model, c("beta", "variance", "a[1]", "forecast"), 100000, progress.bar = "none")

labels <- c(
  "beta[1]" = "Intercept", "beta[2]" = "t", "beta[3]" = "arm", "variance[1]" = "var(Intercept)",
  "variance[2]" = "sigma2", "variance[3]" = "var(nugget)", "a[1]" = "first effect", forecast = "first path's end"
)
pooled <- as.matrix(draws)
ess <- effectiveSize(draws)
posterior <- lapply(names(labels), function(name) {
  x <- pooled[, name]
  list(mean = mean(x), sd = sd(x), ess = ess[[name]], quantiles = quantile(x, c(0.05, 0.5, 0.95), names = FALSE))
})
results <- list(jags = format(jags.version()), posterior = setNames(posterior, labels), y = y)
jsonlite::write_json(results, "tests/reference/jags_posterior.json", auto_unbox = TRUE, digits = 7)
