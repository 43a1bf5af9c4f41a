# One fixed distribution on the hypercube.
_target_: cube
m: 8
h: 0.1
p: 0.125
loss: zero_one
free_anchor: false
vary: [m, h, p, loss, free_anchor]
