# Writes answers.json: what R computes on a variant of gbsg2 with many ties, late entry and two causes.
# conftest.py makes the same variant. Usage, from this folder: Rscript answers.R PATH_OF_GBSG2_CSV
# Run with survival 3.8, cmprsk 2.2 and maxstat 0.7.
suppressMessages({library(survival); library(cmprsk); library(maxstat); library(splines); library(jsonlite)})
d <- read.csv(commandArgs(TRUE)[1])
d$month <- ceiling(d$time / 30)
d$entry <- floor(d$month * (d$tsize %% 4) / 6)
d$cause <- d$cens * (1 + (d$age %% 3 == 0))
d$menostat <- factor(d$menostat, c("Pre", "Post"))

cox <- function(formula, ...) {
  fit <- coxph(formula, d, ...)
  # Without rounding, R's matrix product gives equal patients risks that differ in the last digit.
  d$risk <- round(fit$linear.predictors, 10)
  ranked <- if ("strata(menostat)" %in% labels(fit$terms)) . ~ risk + strata(menostat) else . ~ risk
  agreement <- concordance(update(formula, ranked), d, reverse = TRUE)
  list(coefficient = coef(fit), se = sqrt(diag(vcov(fit))), log_likelihood = fit$loglik[2],
    concordance = c(agreement$concordance, sqrt(agreement$var)), zph = cox.zph(fit)$table[, "chisq"])
}
parametric <- function(dist) {
  fit <- survreg(Surv(month, cens) ~ horTh + tgrade + pnodes, d, dist = dist)
  list(coefficient = coef(fit)[-1], se = sqrt(diag(vcov(fit)))[2:5], intercept = coef(fit)[1],
    scale = fit$scale, aic = AIC(fit))
}
fine_gray <- function(cause) {
  fit <- crr(d$month, d$cause, model.matrix(~ pnodes + tgrade, d)[, -1], failcode = cause, gtol = 1e-12)
  list(coefficient = fit$coef, se = sqrt(diag(fit$var)))
}
y <- with(d, Surv(month, cens))
stratified <- coxph(Surv(month, cens) ~ horTh + pnodes + strata(menostat), d)
standardised <- function(arm) {
  curves <- summary(survfit(stratified, transform(d, horTh = arm)), times = c(24, 48))
  tapply(curves$surv, curves$time, mean)
}
late <- summary(survfit(Surv(entry, month, cens) ~ 1, d, conf.type = "log-log"), times = c(12, 48))
ranks <- survdiff(y ~ tgrade, d)
incidence <- cuminc(d$month, d$cause, d$tgrade)
cut <- maxstat.test(Surv(month, cens) ~ progrec, d, smethod = "LogRank", pmethod = "Lau92",
  minprop = 0.2, maxprop = 0.8)
wald <- function(fit, k) pchisq(drop(coef(fit)[k] %*% solve(vcov(fit)[k, k], coef(fit)[k])), length(k), lower = FALSE)
knots <- quantile(d$age, c(0.1, 0.5, 0.9))
spline <- ns(d$age, knots = knots[2], Boundary.knots = knots[-2])
along <- coxph(y ~ spline * horTh, d)
ends <- cbind(0, 0, 1, predict(spline, quantile(d$age, c(0.025, 0.975))))
residuals <- cox.zph(coxph(y ~ horTh + pnodes, d))

write_json(digits = I(9), auto_unbox = TRUE, pretty = TRUE, path = "answers.json", x = list(
  late_entry_curve = late[c("n.risk", "surv", "lower", "upper")],
  log_rank = list(
    peto = survdiff(y ~ tgrade, d, rho = 1)$chisq,
    stratified = survdiff(y ~ tgrade + strata(menostat), d)$chisq,
    trend = drop(sum(0:2 * (ranks$obs - ranks$exp))^2 / (0:2 %*% ranks$var %*% 0:2)),
    first_pair = survdiff(Surv(month, cens) ~ tgrade, d[d$tgrade != "III", ])$pvalue),
  cox = list(
    efron = cox(y ~ horTh + tgrade + pnodes),
    breslow = cox(y ~ horTh + tgrade + pnodes, ties = "breslow"),
    strata = cox(y ~ horTh + tgrade + pnodes + strata(menostat)),
    entry = cox(Surv(entry, month, cens) ~ horTh + tgrade + pnodes),
    interactions = cox(y ~ horTh + tgrade + pnodes + horTh:tgrade + horTh:pnodes)),
  weighted_cox = coef(coxph(y ~ horTh + pnodes, d, weights = 0.5 + tsize %% 3)),
  scaled_residuals = colMeans(residuals$y^2),
  standardised = c(standardised("no"), standardised("yes")),
  parametric = lapply(c(weibull = "weibull", exponential = "exponential", `log-normal` = "lognormal",
    `log-logistic` = "loglogistic"), parametric),
  incidence = lapply(timepoints(incidence, c(24, 48)), function(values) c(t(values))),
  gray = incidence$Tests[, "stat"],
  stratified_gray = cuminc(d$month, d$cause, d$tgrade, d$menostat)$Tests[, "stat"],
  mantel_haenszel_p = mantelhaen.test(d$tgrade, d$cause, d$menostat, correct = FALSE)$p.value,
  fine_gray = lapply(1:2, fine_gray),
  cause_specific = exp(coef(coxph(Surv(month, cause == 2) ~ pnodes + tgrade, d)))[-1],
  best_cut = list(cut = cut$estimate, statistic = cut$statistic, p = cut$p.value, cuts = length(cut$cuts)),
  grade_interaction_p = wald(coxph(y ~ horTh * tgrade, d), 4:5),
  along_age = list(p = wald(along, 4:5), log_hr = drop(ends %*% coef(along)),
    se = sqrt(diag(ends %*% vcov(along) %*% t(ends))))))
