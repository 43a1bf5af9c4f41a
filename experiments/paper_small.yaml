# For `mixjax paper`: every statement, on fewer and smaller problems.
size: small
