# Gibbs across eta*. A high rate throws away a good prior, and does no harm to a uniform one.
defaults:
  - override /problem: cube

n: [256]
replicates: 4000
estimators: [gibbs_informed, gibbs, two_part_informed, erm_informed, safe_bayes_informed]
estimator:
  gibbs:
    learning_rate: [eta_star/8, eta_star/4, eta_star/2, 0.9*eta_star, 2*eta_star, 4*eta_star,
                    8*eta_star, 16*eta_star, 64*eta_star]
  gibbs_informed:
    _target_: gibbs
    learning_rate: ${..gibbs.learning_rate}
    prior: {_target_: label_prior, right: 0.9}
  two_part_informed:
    _target_: two_part
    learning_rate: 2*eta_star
    prior: ${..gibbs_informed.prior}
  erm_informed:
    _target_: erm
    prior: ${..gibbs_informed.prior}
  safe_bayes_informed:
    _target_: safe_bayes
    prior: ${..gibbs_informed.prior}
