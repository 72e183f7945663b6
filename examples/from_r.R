# Fits a model to one of R's own data sets, and forecasts from it. `longcop` must be on the PATH.
library(jsonlite)

run_longcop <- function(...) {
  output <- system2("longcop", shQuote(c(..., "--json")), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop("longcop failed; its message is above")
  fromJSON(output)
}

data_path <- tempfile(fileext = ".csv")
spec_path <- tempfile(fileext = ".json")
fit_path <- tempfile(fileext = ".longcop")
write.csv(ChickWeight, data_path, row.names = FALSE)
model <- list(formula = "log(weight) ~ Time * C(Diet) + (1 | Chick)", time = "Time", serial = list(name = "iou"))
write_json(model, spec_path, auto_unbox = TRUE)

fit <- run_longcop("mixed", data_path, "--spec", spec_path, "--save", fit_path)
print(fit$table[c("name", "estimate", "se", "p")], digits = 4)

write.csv(data.frame(Chick = c(1, 21), Diet = c(1, 2), Time = 23), data_path, row.names = FALSE)
print(run_longcop("predict", fit_path, data_path, "--interval", "prediction")$table, digits = 4)
