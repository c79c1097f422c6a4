# For each line of formulas.txt, lme4's fixed columns and those of each bracket with a bar.
suppressMessages(library(lme4))
trials <- read.csv("trials.csv", stringsAsFactors = TRUE)
center <- function(x) x - mean(x)
S <- function(f) C(f, contr.sum)
control <- lmerControl(check.nobs.vs.nRE = "ignore", check.scaleX = "ignore",
                       check.rankX = "silent.drop.cols")
lines <- readLines("formulas.txt")
for (number in seq_along(lines)) try({
  parts <- lFormula(as.formula(paste("y ~", lines[number])), trials, control = control)
  # Summed over a group's levels, each effect's column is the bracket's own.
  own <- Map(function(Zt, names) t(rowsum(as.matrix(Zt), rep_len(seq_along(names), nrow(Zt)))),
             parts$reTrms$Ztlist, parts$reTrms$cnms)
  levels <- mapply(function(Zt, names) nrow(Zt) / length(names),
                   parts$reTrms$Ztlist, parts$reTrms$cnms)
  matrices <- c(list(parts$X), own)
  heads <- rep(paste(seq_along(matrices), c(0, levels)), sapply(matrices, ncol))
  write.table(rbind(heads, do.call(cbind, matrices)), paste0(number, ".csv"),
              sep = ",", row.names = FALSE, col.names = FALSE)
})
