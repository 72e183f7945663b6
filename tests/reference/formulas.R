# Writes formulas.json: lme4's maximum-likelihood fit of each formula, on the first 60 patients of pbcseq.
# Run it from the project's root. It needs lme4 and jsonlite.
library(lme4)
library(splines)

pbc <- subset(read.csv("src/longcop/datasets/pbcseq.csv"), id <= 60)
pbc <- transform(pbc, old = age > 50, yield = albumin, class = stage, lambda = years, week.12 = protime)
pbc$grade <- factor(pbc$stage, 4:1, c("severe", "marked", "mild", "slight"))
pbc$`day 1` <- pbc$age
pbc$`day 12` <- pbc$age + pbc$years

terms <- c(
  "old:years", "0 + old + years", "I(age > 50):years", "sex:old", "old + old:sex", "years + years:I(sex == 'f')",
  "years + I(years > 2):I(years - 2)", "(0 + years)", "(years - 1) + sex", "0 + (1 + years)", "sex * (0 + years)",
  "(1 + sex):years", "years + (sex - 0)", "years %in% sex", "sex / years", "(years + sex + age)^2 - sex:age",
  "years - chol", "years + offset(log(protime)) + offset(age / 100)", "lambda + factor(class)", "log(week.12)",
  "I(`day 12` - `day 1`)", "bs(years, knots = c(6, 2))", "bs(years, knots = 3, degree = 2, Boundary.knots = c(0, 15))",
  "ns(years, df = 3)", "splines::ns(years, knots = c(5, 1), Boundary.knots = c(0.5, 9))", "ns(years, 1)",
  "0 + ns(years, df = 4, intercept = TRUE)", "ns(years, knots = seq(2, 6, by = 2))", "poly(years, 2L, raw = T)",
  "poly(years, degree = 3)", "scale(age, scale = FALSE)", "I((age - mean(age)) / sd(age))", "sin(2 * pi * years)",
  "as.numeric(old):years", "as.integer(age)", "as.numeric(grade)", "as.numeric(factor(sex))",
  "as.numeric(as.character(stage))", "relevel(factor(sex), ref = 'm')", "relevel(grade, 'mild')",
  "relevel(factor(stage), 3)", "relevel(as.factor(stage), ref = '2')", "factor(stage, levels = 4:1)",
  "factor(stage, c(2, 1, 3, 4), labels = c('b', 'a', 'c', 'd'))", "ordered(stage)", "C(grade, contr.SAS)",
  "C(grade, base = 2)", "C(grade, contr.treatment(4, base = 3))", "I(age > 45 & years < 3 & !old)",
  "I(stage %in% c(1, 4))", "I(grade %in% c('mild', 'slight'))", "I('m' != sex)", "I(old == FALSE)",
  "ifelse(years > 2, years - 2, 0)", "pmax(years - 2, 0) + ceiling(age / 10)", "log(protime, base = 2)",
  "I(2 * day %% 7) + I(day %/% 365)", "round(age) + round(years, 1)", "I(-years^2)",
  "years + ifelse(old, TRUE, FALSE):age", "bs(years, df = 5, Boundary.knots = c(1, 8))", "(years > 2) * sex",
  "C(grade, contr.sum(4))", "I(age - mean(age, na.rm = TRUE))"
)
formulas <- c(paste("albumin ~", terms, "+ (1 | id)"), "yield ~ years + (0 + I(years > 2) | id)")
fits <- lapply(formulas, function(formula) {
  fit <- suppressMessages(lmer(as.formula(formula), pbc, REML = FALSE, control = lmerControl(optimizer = "bobyqa")))
  list(formula = formula, llf = as.numeric(logLik(fit)), coefficients = I(unname(fixef(fit))))
})
writeLines(paste0("[\n", paste(sapply(fits, jsonlite::toJSON, auto_unbox = TRUE, digits = 8), collapse = ",\n"), "\n]"),
           "tests/reference/formulas.json")
