# Seconds for R to refit two outcomes' regressions at every visit, to one bootstrap replicate. Only the fits are timed.
# Usage: Rscript visit_refits.R data.csv visit formula1 formula2
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
formulas <- lapply(arguments[3:4], as.formula)
visits <- split(data, data[[arguments[2]]])
set.seed(1)
replicates <- replicate(100, lapply(visits, function(rows) rows[sample(nrow(rows), replace = TRUE), ]), simplify = FALSE)
seconds <- system.time(for (resample in replicates) for (rows in resample) lapply(formulas, lm, rows))[["elapsed"]]
cat(sprintf('{"seconds": %g}', seconds / length(replicates)))
