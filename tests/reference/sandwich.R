# Writes sandwich.json. Run it from the project's root: Rscript tests/reference/sandwich.R
suppressMessages(library(clubSandwich))
pbc <- read.csv("src/longcop/datasets/pbcseq.csv")
pbc$visit <- ave(pbc$day, pbc$id, FUN = seq_along)
rows <- subset(pbc, id <= 40 & visit <= 4)
fit <- lm(albumin ~ trt + factor(visit) + factor(pmax(stage, 2)), rows)
test <- Wald_test(fit, constrain_zero(3:5), vcovCR(fit, rows$id, "CR2"), test = "HTZ")
results <- list(source = paste("clubSandwich", packageVersion("clubSandwich")),
                F = test$Fstat, df_num = test$df_num, dof = test$df_denom, p = test$p_val)
jsonlite::write_json(results, "tests/reference/sandwich.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
