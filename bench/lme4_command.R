# What `longcop mixed` does, in R: reads a file, fits with Satterthwaite's tests, and prints the summary.
suppressMessages(library(lmerTest))
visits <- read.csv(commandArgs(TRUE)[1])
print(summary(lmer(y ~ t + x + (1 + t | id), visits)))
