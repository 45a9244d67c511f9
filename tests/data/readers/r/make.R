# Writes the files beside it. Run from this folder: Rscript make.R
library(haven)
library(survival)

trial <- data.frame(
  patient_id = c("a", "b", "c", "d"),
  nodes = c(1L, NA, 30L, 4L),
  arm = factor(c("new", "old", NA, "new"), c("old", "new")),
  city = c(iconv("Zürich", "UTF-8", "latin1"), "Łódź", NA, "Łódź"),
  enrolled = as.Date(c("2020-01-02", NA, "1960-05-05", "2021-03-04")),
  scanned = as.POSIXct("2020-01-01 23:30", tz = "America/New_York"),
  wait = as.difftime(c(1, 2, NA, 4), units = "weeks")
)
trial$os <- Surv(c(5, 6, 7, 8), c(2, 1, 2, 2))
trial$smoker <- labelled(c(1, 2, 9, 1), c(Yes = 1, No = 2, "Not asked" = 9), label = "Ever smoked")
trial$weight <- labelled_spss(c(50.5, 60, 998, 70), na_range = c(990, 999))
trial$visits <- list(1, 2:3, "a", NULL)
saveRDS(trial, "trial.rds", compress = "xz")

clinical <- trial[c("patient_id", "nodes")]
expression <- matrix(1:12 + 0.5, 3, dimnames = list(c("TP53", "KRAS", "EGFR"), trial$patient_id))
fit <- lm(nodes ~ 1, clinical)
double <- function(x) 2 * x
save(clinical, expression, fit, double, file = "workspace.RData", compress = "bzip2", version = 2)
