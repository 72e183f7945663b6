# Median regression of y on x, z and a cubic spline of t with the given number of knots, by each method that suits
# the size. Prints the minimum seconds from formula to estimates, with that method's name and objective.
arguments <- commandArgs(TRUE)
suppressMessages(library(quantreg))
frame <- read.csv(arguments[1])
formula <- y ~ x + z + splines::bs(t, df = 3 + as.integer(arguments[2]))
best <- list(seconds = Inf)
for (method in c("fn", if (nrow(frame) > 5000) "pfn" else "br")) {
  repeat_count <- ceiling(1e5 / nrow(frame))
  time_fits <- function() system.time(for (i in 1:repeat_count) fit <<- suppressWarnings(rq(formula, data = frame, method = method)))
  seconds <- min(replicate(4, time_fits()[["elapsed"]])) / repeat_count
  objective <- sum(abs(frame$y - model.matrix(formula, frame) %*% coef(fit))) / 2
  if (seconds < best$seconds) best <- list(seconds = seconds, method = method, objective = objective)
}
cat(jsonlite::toJSON(best, auto_unbox = TRUE, digits = 12))
