# The published median model: 20 uniform atoms and a Gaussian copula with correlation rho^lag, by the zeros trick.
# Arguments: the data, with the median's columns called c1, c2 and so on, and the draws for each of four chains.
# Prints the CPU seconds, compilation excluded, and the draws of the coefficients, gamma and rho.
arguments <- commandArgs(TRUE)
suppressMessages(library(rjags))
frame <- read.csv(arguments[1])
x <- as.matrix(frame[grep("^c[0-9]", names(frame))])
gap <- ifelse(duplicated(frame$id), c(0, diff(frame$t)), 1000)
code <- "model {
  z[1] <- 0
  for (i in 1:n) {
    e[i] <- y[i] - inprod(x[i, ], beta)
    error_sign[i] <- 2 * step(e[i]) - 1
    u[i] <- abs(e[i]) / pow(gamma, error_sign[i])
    for (k in 1:20) { component_density[i, k] <- w[k] * step(atom[k] - u[i]) / atom[k] }
    f[i] <- sum(component_density[i, ]) + 1e-300
    z[i + 1] <- -error_sign[i] * probit(max(inprod(component_density[i, ], atom) - u[i] * f[i], 1e-15) / 2)
    r[i] <- pow(rho, gap[i])
    copula[i] <- (z[i + 1]^2 - (z[i + 1] - r[i] * z[i])^2 / (1 - r[i]^2) - log(1 - r[i]^2)) / 2
    zero[i] ~ dpois(100 - log(f[i]) + error_sign[i] * log(gamma) - copula[i])
  }
  remaining_mass[1] <- 1
  for (k in 1:19) {
    stick[k] ~ dbeta(1, 1)
    w[k] <- stick[k] * remaining_mass[k]
    remaining_mass[k + 1] <- remaining_mass[k] - w[k]
  }
  w[20] <- remaining_mass[20]
  for (k in 1:20) { atom[k] ~ dgamma(2, 1) }
  for (j in 1:p) { beta[j] ~ dnorm(0, 0.01) }
  gamma ~ dgamma(2, 1)
  rho ~ dunif(0, 1)
}"
start <- lapply(1:4, function(seed) {
  list(beta = unname(qr.solve(x, frame$y)), atom = c(20, 1:19 / 4), gamma = 1, rho = 0.3,
       .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed)
})
data <- list(y = frame$y, x = x, gap = gap, n = nrow(x), p = ncol(x), zero = rep(0, nrow(x)))
model <- jags.model(textConnection(code), data, start, 4, n.adapt = 0, quiet = TRUE)
draw_count <- as.integer(arguments[2])
seconds <- system.time({
  adapt(model, draw_count %/% 4, end.adaptation = TRUE, progress.bar = "none")
  draws <- coda.samples(model, c("beta", "gamma", "rho"), draw_count, progress.bar = "none")
})
cat(jsonlite::toJSON(list(seconds = sum(seconds[1:2]), draws = aperm(as.array(draws), c(2, 3, 1))), digits = 8))
