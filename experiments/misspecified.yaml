# Grünwald and van Ommen: Bayes gets worse with more data, while the rate 1/2 and SafeBayes do not.
defaults:
  - override /problem: custom

problem:
  _target_: mixjax._rates.misspecified.family
  easy: 0.5  # the share of noiseless examples; at 0 the model is right
  vary: [easy]
n: [25, 50, 100, 200]
replicates: 600
estimators: [bayes, tempered, safe_bayes]
estimator:
  bayes:
    _target_: mixjax._rates.misspecified.tempered
    learning_rate: 1.0
  tempered:
    _target_: mixjax._rates.misspecified.tempered
    learning_rate: 0.5
  safe_bayes:
    _target_: mixjax._rates.misspecified.safe_bayes
