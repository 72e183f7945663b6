# Seconds for nlme to re-estimate two margins to one bootstrap replicate, and the original log-likelihoods.
# Usage: Rscript nlme_refits.R data.csv method fixed1 random1 correlation1 fixed2 random2 correlation2
# Only the fits are timed. Each starts from the original estimates if that is faster.
suppressMessages(library(nlme))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
margins <- lapply(list(arguments[3:5], arguments[6:8]), function(text) lapply(text, function(x) eval(parse(text = x))))
control <- lmeControl(apVar = FALSE, returnObject = TRUE)
refit_margin <- function(margin, rows) {
  try(suppressWarnings(lme(margin[[1]], rows, list(id = margin[[2]]), margin[[3]], control = control)), silent = TRUE)
}
original_fits <- lapply(margins, refit_margin, data)
warm_start_margins <- Map(function(margin, fit) {
  serial <- fit$modelStruct$corStruct
  start <- get(class(margin[[3]])[1])(unname(coef(serial, unconstrained = FALSE)), form = formula(serial))
  list(margin[[1]], fit$modelStruct$reStruct$id, start)
}, margins, original_fits)

set.seed(1)
by_subject <- split(data, data$id)
draw_replicate <- function() {
  if (arguments[2] == "subject") {
    resampled_subjects <- sample(by_subject, replace = TRUE)
    return(transform(do.call(rbind, resampled_subjects), id = rep(seq_along(resampled_subjects), sapply(resampled_subjects, nrow))))
  }
  for (fit in original_fits) {
    errors <- corMatrix(fit$modelStruct$corStruct)[names(by_subject)]
    effects <- unclass(getVarCov(fit))
    noise <- unsplit(Map(function(rows, correlation) {
      z <- model.matrix(formula(fit$modelStruct$reStruct$id), rows)
      if (nrow(rows) == 1) correlation <- 1
      drop(rnorm(nrow(rows)) %*% chol(z %*% effects %*% t(z) + fit$sigma^2 * correlation))
    }, by_subject, errors), data$id)
    data[[all.vars(formula(fit))[1]]] <- fitted(fit, level = 0) + noise
  }
  data
}
replicates <- replicate(15, draw_replicate(), simplify = FALSE)
seconds <- sapply(list(margins, warm_start_margins), function(models) {
  system.time(for (rows in replicates) lapply(models, refit_margin, rows))[["elapsed"]]
})
cat(sprintf('{"seconds": %g, "llf": %.8f}', min(seconds) / length(replicates), sum(sapply(original_fits, logLik))))
