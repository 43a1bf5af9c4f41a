_target_: diabetes
feature: bmi
vary: [feature]
