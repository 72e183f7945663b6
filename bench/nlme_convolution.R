# Fits the convolution as a block of random effects with one variance. Prints the seconds and the log-likelihood.
library(nlme)
frame <- read.csv(commandArgs(TRUE)[1])
frame$k <- exp(-outer(frame$t, seq(-0.1, 1.2, length.out = 5), "-")^2 / 2)
effects <- list(id = pdBlocked(list(pdIdent(~1), pdIdent(~ 0 + k))))
seconds <- min(replicate(3, system.time(fit <<- lme(y ~ t + arm, frame, effects))[["elapsed"]]))
cat(jsonlite::toJSON(list(seconds = seconds, llf = c(logLik(fit))), auto_unbox = TRUE, digits = 10))
