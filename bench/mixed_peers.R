# Seconds from a data frame to estimates and standard errors, and the log-likelihood.
# Usage: Rscript mixed_peers.R data.csv package call
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(arguments[2], character.only = TRUE))
data <- transform(read.csv(arguments[1], stringsAsFactors = TRUE), id = factor(id), visit = factor(visit))
call <- parse(text = arguments[3])
seconds <- c()
while (sum(seconds) < 3 && length(seconds) < 10) {
  seconds <- c(seconds, system.time({ fit <- eval(call); vcov(fit) })[["elapsed"]])
}
cat(sprintf('{"seconds": %g, "llf": %.8f}', min(seconds), c(logLik(fit))))
