# Seconds that lme4, lmerTest and nlme take for a fit plus each post-fit operation.
# Usage: Rscript lme4_features.R data.csv
suppressMessages({ library(lmerTest); library(nlme) })
data <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
measure_min_seconds <- function(run) {
  seconds <- c()
  while (sum(seconds) < 0.5 && length(seconds) < 5) seconds <- c(seconds, system.time(run())[["elapsed"]])
  min(seconds)
}
fast_control <- lmerControl(calc.derivs = FALSE)
fit_seconds <- measure_min_seconds(function() fit <<- lme4::lmer(y ~ t * arm + age + (1 + t | id), data, control = fast_control))
test_seconds <- fit_seconds + measure_min_seconds(function() lmertest_fit <<- as_lmerModLmerTest(fit))
timings <- c(
  "fit" = fit_seconds + measure_min_seconds(function() vcov(fit)),
  "dof" = test_seconds + measure_min_seconds(function() coef(summary(lmertest_fit))),
  "anova" = test_seconds + measure_min_seconds(function() anova(lmertest_fit)),
  "random_effects" = fit_seconds + measure_min_seconds(function() lme4::ranef(fit, condVar = FALSE)),
  "residuals" = fit_seconds + measure_min_seconds(function() residuals(fit)),
  "predict" = fit_seconds + measure_min_seconds(function() predict(fit, data)),
  "simulate" = fit_seconds + measure_min_seconds(function() simulate(fit))
)
if (nrow(data) < 1e5) {
  timings["plot.variogram"] <- measure_min_seconds(function() {
    Variogram(lme(y ~ t * arm + age, data, ~ t | id, control = lmeControl(opt = "optim", apVar = FALSE)), form = ~t, nint = 15)
  })
}
cat("{", paste0('"', names(timings), '": ', timings, collapse = ", "), "}")
