# Writes promax.json: R's promax of converged varimax loadings. Run `Rscript promax.R` in this folder.
# The tables are made up, and only their correlations are kept.
set.seed(1)
numbers <- function(x) paste0("[", paste(sprintf("%.17g", x), collapse = ", "), "]")
rows <- function(x) paste0("[\n   ", paste(apply(x, 1, numbers), collapse = ",\n   "), "]")

case <- function(variables, factors, correlation, power) {
  phi <- correlation + diag(1 - correlation, factors)
  pattern <- matrix(rnorm(variables * factors, sd = 0.2), variables)
  pattern[cbind(1:variables, rep_len(1:factors, variables))] <- runif(variables, 0.6, 1.2)
  x <- matrix(rnorm(300 * factors), 300) %*% chol(phi) %*% t(pattern) + rnorm(300 * variables, sd = 0.6)
  r <- round(cor(x), 4)
  e <- eigen(r, symmetric = TRUE)
  unrotated <- e$vectors[, 1:factors] %*% diag(sqrt(e$values[1:factors]))
  found <- promax(unclass(varimax(unrotated, eps = 1e-15)$loadings), m = power)
  sprintf(' {"power": %g,\n  "correlations": %s,\n  "pattern": %s,\n  "factor_correlations": %s}',
    power, gsub("(\\.\\d{4})\\d+", "\\1", rows(r + sign(r) * 1e-9)), rows(unclass(found$loadings)),
    rows(solve(crossprod(found$rotmat))))
}

cases <- c(case(6, 2, 0.5, 4), case(12, 3, 0.3, 4), case(10, 4, -0.2, 2), case(9, 3, 0, 2.5))
writeLines(sprintf('{"version": "%s", "cases": [\n%s]}', R.version.string, paste(cases, collapse = ",\n")), "promax.json")
