_target_: two_predictors
ladder: both  # both | ties | truth
vary: [ladder]
