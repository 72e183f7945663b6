# Writes inference.json. Run it from the project's root: Rscript tests/reference/inference.R
# It needs nlme, lmerTest, mmrm and jsonlite.
suppressMessages({ library(nlme); library(lmerTest); library(mmrm) })
pbc <- read.csv("src/longcop/datasets/pbcseq.csv")
pbc$visit <- ave(pbc$day, pbc$id, FUN = seq_along)
rows <- subset(pbc, id <= 40 & visit <= 4)
rows$stage <- factor(pmax(rows$stage, 2))
rows$visit_factor <- factor(rows$visit)
rows$subject <- factor(rows$id)
select_columns <- function(table, ...) lapply(list(...), function(name) unname(table[, name]))

slope_fit <- lmer(albumin ~ stage + trt * visit + (1 + visit | id), rows,
              control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10)))
serial <- lme(log_ast ~ visit, subset(pbc, visit <= 8), ~1 | id, corAR1(form = ~visit | id), varIdent(form = ~1 | trt))
sandwich <- mmrm(albumin ~ stage + trt * visit + us(visit_factor | subject), rows, vcov = "Empirical-Bias-Reduced")
subject_rows <- serial$data$id == 2

results <- list(
  source = paste(c("nlme", "lmerTest", "mmrm"), sapply(c("nlme", "lmerTest", "mmrm"), function(p) format(packageVersion(p)))),
  coefficients = select_columns(coef(summary(slope_fit)), dof = "df", p = "Pr(>|t|)"),
  type3 = select_columns(anova(slope_fit, type = 3), F = "F value", dof = "DenDF", p = "Pr(>F)"),
  serial = list(
    llf = c(logLik(serial)),
    effects = ranef(serial)[1:5, 1],
    fitted = unname(fitted(serial)[subject_rows]),
    standardised = unname(resid(serial, type = "pearson")[subject_rows]),
    rho = c(intervals(serial)$corStruct)
  ),
  robust = c(select_columns(coef(summary(sandwich)), se = "Std. Error", dof = "df"), llf = c(logLik(sandwich)))
)
jsonlite::write_json(results, "tests/reference/inference.json", auto_unbox = TRUE, digits = 10, pretty = TRUE)
