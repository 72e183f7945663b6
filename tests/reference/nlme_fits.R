# Writes nlme_fits.json. Run it from the project's root: Rscript tests/reference/nlme_fits.R
suppressMessages(library(nlme))
pbc <- read.csv("src/longcop/datasets/pbcseq.csv")
pbc$visit <- ave(pbc$day, pbc$id, FUN = seq_along)
fixed <- log(ast) ~ years + age + sex
strict_control <- lmeControl(opt = "nlminb", msTol = 1e-12, maxIter = 500, msMaxIter = 500)
fit_mixed <- function(random, ..., rows = pbc) lme(fixed, rows, list(id = random), ..., control = strict_control)

fits <- list(
  slope = fit_mixed(~years),
  slope_ml = fit_mixed(~years, method = "ML"),
  independent_slope_ar1 = fit_mixed(pdDiag(~years), corAR1(form = ~visit | id)),
  intercept_exponential = fit_mixed(~1, corExp(1, form = ~years | id)),
  intercept_exponential_nugget = fit_mixed(~1, corExp(c(3, 0.3), form = ~years | id, nugget = TRUE)),
  cs = gls(fixed, pbc, corCompSymm(form = ~1 | id)),
  toeplitz = gls(fixed, subset(pbc, visit <= 4), corARMA(form = ~visit | id, p = 3))
)
results <- lapply(fits, function(fit) {
  list(llf = c(logLik(fit)), params = unname(summary(fit)$tTable[, 1]), bse = unname(sqrt(diag(vcov(fit)))), residual = fit$sigma^2)
})
results$source <- paste("nlme", packageVersion("nlme"))
jsonlite::write_json(results, "tests/reference/nlme_fits.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
